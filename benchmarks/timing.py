"""How work is timed."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Generic, TypeVar

import numpy as np

from benchmarks.rows import Row

Key = TypeVar("Key", bound=Hashable)
Item = TypeVar("Item")


def quickest_seconds(
    works: Mapping[Key, Callable[[], object]],
    rounds: int,
    clock: Callable[[], float] = time.perf_counter,
    runs_a_turn: int = 1,
) -> dict[Key, float]:
    """The works take turns, so that a busy moment slows them alike. A first run also compiles."""
    watch: Stopwatch[Key] = Stopwatch(clock)
    for _ in range(rounds):
        for name, work in works.items():
            for _ in range(runs_a_turn):
                with watch.timing(name):
                    work()
    return {name: min(seconds) for name, seconds in watch.seconds.items()}


class Stopwatch(Generic[Key]):
    def __init__(self, clock: Callable[[], float] = time.perf_counter) -> None:
        self.seconds: dict[Key, list[float]] = defaultdict(list)
        self._clock = clock

    @contextmanager
    def timing(self, name: Key) -> Iterator[None]:
        started = self._clock()
        yield
        self.seconds[name].append(self._clock() - started)

    def each(self, name: Key, items: Iterable[Item]) -> Iterator[Item]:
        """Times the making of each item."""
        started = self._clock()
        for item in items:
            self.seconds[name].append(self._clock() - started)
            yield item
            started = self._clock()


def with_latencies(row: Row, seconds: Sequence[float]) -> Row:
    if not seconds:
        return row
    p50_ms, p99_ms = (1000 * np.percentile(seconds, [50, 99])).tolist()
    return replace(row, frames=len(seconds), p50_ms=p50_ms, p99_ms=p99_ms)
