"""One BLAS thread while the Python API decodes, as in the commands. Idle ones spin."""

from collections.abc import Iterator
from contextlib import ExitStack
from threading import Lock
from typing import TypeVar

import numpy  # noqa: F401 (the controller knows only the libraries that are loaded)
from threadpoolctl import ThreadpoolController

T = TypeVar("T")


class _OneThread:
    """The limit is the whole process's, so the last thread to leave lifts it."""

    def __init__(self) -> None:
        self._blas = ThreadpoolController().select(user_api="blas")
        self._lock, self._inside, self._limit = Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._limit.enter_context(self._blas.limit(limits=1))
            self._inside += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._limit.close()


one_blas_thread = _OneThread()


def with_one_blas_thread(items: Iterator[T]) -> Iterator[T]:
    """Only while each item is made: between them, the caller has its own threads."""
    while True:
        with one_blas_thread:
            try:
                item = next(items)
            except StopIteration:
                return
        yield item
