"""From the timestamps in a stream, sound or not, to times that start at 0 and rise strictly."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import TypeVar

MAX_PAUSE_US = 600_000_000  # a longer one is taken for a jump of the recorder's clock

Item = TypeVar("Item")


def rising_times(
    stamped: Iterable[tuple[Item, int | None]], interval_us: int
) -> Iterator[tuple[Item, int]]:
    """Replaces each item's timestamp with its time, both in microseconds. Order is kept.

    It reads one item ahead, since only the next stamp tells a stray one from a pause or a reset.
    """
    timeline = _Timeline(interval_us)
    for current, following in pairwise(chain(stamped, [None])):
        if current is not None:
            item, stamp_us = current
            yield item, timeline.place(stamp_us, following[1] if following else None)


class _Timeline:
    def __init__(self, interval_us: int) -> None:
        self._interval_us = interval_us
        self._max_pause_us = max(MAX_PAUSE_US, 10 * interval_us)  # time-lapses pause by design
        self._last_us = -interval_us
        self._offset_us: int | None = None

    def place(self, stamp_us: int | None, next_stamp_us: int | None) -> int:
        own, following = self._credible_time(stamp_us), self._credible_time(next_stamp_us)
        on_schedule = self._last_us + self._interval_us
        if own is not None and (following is None or own <= following):
            self._last_us = own
        elif following is not None:
            # This stamp alone is wrong: fit the frame between its neighbours.
            self._last_us = min(on_schedule, (self._last_us + following + 1) // 2)
        else:
            self._last_us = on_schedule
            if stamp_us is not None:
                self._offset_us = on_schedule - stamp_us
        return self._last_us

    def _credible_time(self, stamp_us: int | None) -> int | None:
        if stamp_us is None or self._offset_us is None:
            return None
        time_us = stamp_us + self._offset_us
        return time_us if 0 < time_us - self._last_us <= self._max_pause_us else None
