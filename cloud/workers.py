"""The threads on which a decoder restores pictures. Work is split alike for any number of them."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing
from queue import SimpleQueue
from threading import Event
from typing import Any, TypeVar

from protocol.errors import SparsecamError

T = TypeVar("T")
U = TypeVar("U")

_CLOSED = "the decoder was closed"


class Workers:
    """None at all: the caller does the work when it asks for the results."""

    count = 0

    def begin(self, job: Generator[T, None, None], after: Future[Any] | None = None) -> Iterator[T]:
        """The job's items. Jobs start in order, so one may wait for an earlier one.

        The caller waits for `after`, as a job that waited long would keep a core idle.
        """
        return job

    def map(self, work: Callable[[T], U], pieces: Sequence[T]) -> Iterable[U]:
        """For the pieces of one job."""
        return map(work, pieces)

    def close(self) -> None:
        pass


NO_WORKERS = Workers()


class Threads(Workers):
    def __init__(self, count: int) -> None:
        self.count, self._closing = count, Future[None]()
        # Two pools, or jobs could fill every thread and wait for their pieces for ever.
        self._jobs = ThreadPoolExecutor(count, "restoring")
        self._pieces = ThreadPoolExecutor(count, "restoring-piece")

    def begin(self, job: Generator[T, None, None], after: Future[Any] | None = None) -> Iterator[T]:
        items: SimpleQueue[T | Future[None]] = SimpleQueue()
        unwanted = Event()

        def produce() -> None:
            with closing(job):
                for item in job:
                    items.put(item)
                    if self._closing.done() or unwanted.is_set():
                        raise SparsecamError(_CLOSED)

        def consume() -> Iterator[T]:
            while not isinstance(item := items.get(), Future):
                yield item
            if item.cancelled():
                raise SparsecamError(_CLOSED)
            item.result()

        if after:
            wait([after, self._closing], return_when=FIRST_COMPLETED)  # closing cancels jobs
        if self._closing.done():
            raise SparsecamError(_CLOSED)
        self._jobs.submit(produce).add_done_callback(items.put)
        reader = consume()
        weakref.finalize(reader, unwanted.set)  # as when the live view jumps ahead
        return reader

    def map(self, work: Callable[[T], U], pieces: Sequence[T]) -> Iterable[U]:
        return (self._pieces.map if len(pieces) > 1 else map)(work, pieces)

    def close(self) -> None:
        if not self._closing.done():
            self._closing.set_result(None)
        self._jobs.shutdown(cancel_futures=True)
        self._pieces.shutdown()
