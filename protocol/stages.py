"""Overlaps the stages of a pipeline, with a bounded queue between each two."""

from __future__ import annotations

import threading
from collections.abc import Generator, Iterator
from concurrent.futures import Executor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from queue import Queue
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class _Finished:
    error: BaseException | None


@contextmanager
def in_background(
    stage: Generator[T, None, None], depth: int = 4, thread: Executor | None = None
) -> Iterator[Iterator[T]]:
    """Runs `stage` on `thread` or one of its own, at most `depth` items ahead of the reader.

    The whole generator runs there, so it may own things that belong to one thread. Its errors are
    raised to the reader. Leaving the block stops it at its next item and waits for it.
    """
    queue: Queue[T | _Finished] = Queue(depth)
    unwanted = threading.Event()
    finished = False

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

    def consume() -> Iterator[T]:
        nonlocal finished
        while not isinstance(item := queue.get(), _Finished):
            yield item
        finished = True
        if item.error is not None:
            raise item.error

    if thread is None:
        threading.Thread(target=produce, daemon=True).start()
    else:
        thread.submit(produce)
    try:
        yield consume()
    finally:
        unwanted.set()
        while not finished:
            finished = isinstance(queue.get(), _Finished)
