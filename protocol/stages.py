"""Overlaps the stages of a pipeline, with a bounded queue between each two."""

from __future__ import annotations

import threading
from collections.abc import Generator, Iterator
from concurrent.futures import Executor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from queue import Empty, Queue
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class _Finished:
    error: BaseException | None


class Items(Iterator[T]):
    """What a stage has made, in order."""

    def __init__(self, queue: Queue[T | _Finished]) -> None:
        self._queue = queue
        self._taken: list[T | _Finished] = []
        self._finished = False

    def comes_within(self, seconds: float) -> bool:
        """Waits that long at most for the next item, or for the end."""
        if not (self._taken or self._finished):
            with suppress(Empty):
                self._taken.append(self._queue.get(timeout=seconds))
        return bool(self._taken) or self._finished

    def __next__(self) -> T:
        if not self._finished:
            if not isinstance(item := self._take(), _Finished):
                return item
            if item.error is not None:
                raise item.error
        raise StopIteration

    def drain(self) -> None:
        while not self._finished:
            self._take()

    def _take(self) -> T | _Finished:
        item = self._taken.pop() if self._taken else self._queue.get()
        self._finished = isinstance(item, _Finished)
        return item


@contextmanager
def in_background(
    stage: Generator[T, None, None], depth: int = 4, thread: Executor | None = None
) -> Iterator[Items[T]]:
    """Runs `stage` on `thread` or one of its own, at most `depth` items ahead of the reader.

    The whole generator runs there, so it may own things that belong to one thread. Its errors are
    raised to the reader. Leaving the block stops it at its next item and waits for it.
    """
    queue: Queue[T | _Finished] = Queue(depth)
    unwanted = threading.Event()
    items = Items(queue)

    def produce() -> None:
        try:
            with closing(stage):
                for item in stage:
                    queue.put(item)
                    if unwanted.is_set():
                        break
        except BaseException as error:
            queue.put(_Finished(error))
        else:
            queue.put(_Finished(None))

    if thread is None:
        threading.Thread(target=produce, daemon=True).start()
    else:
        thread.submit(produce)
    try:
        yield items
    finally:
        unwanted.set()
        items.drain()
