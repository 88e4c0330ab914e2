"""The threads on which a decoder restores pictures. Work is split alike for any number of them."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from queue import SimpleQueue
from threading import Event
from typing import Any, TypeVar

from protocol.errors import SparsecamError

T = TypeVar("T")
U = TypeVar("U")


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
        self.count, self._closed = count, Event()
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
                    if self._closed.is_set() or unwanted.is_set():
                        raise SparsecamError("the decoder was closed")

        def consume() -> Iterator[T]:
            while not isinstance(item := items.get(), Future):
                yield item
            item.result()

        if after:
            after.exception()
        self._jobs.submit(produce).add_done_callback(items.put)
        reader = consume()
        weakref.finalize(reader, unwanted.set)  # as when the live view jumps ahead
        return reader

    def map(self, work: Callable[[T], U], pieces: Sequence[T]) -> Iterable[U]:
        return (self._pieces.map if len(pieces) > 1 else map)(work, pieces)

    def close(self) -> None:
        self._closed.set()
        self._jobs.shutdown(cancel_futures=True)
        self._pieces.shutdown()
