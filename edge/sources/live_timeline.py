"""Times for a live camera's frames: its own stamps, held close to this machine's steady clock."""

from __future__ import annotations

MAX_SKEW_US = 1_000_000  # between a frame's time and its arrival
_MIN_STEP_US = 100


class LiveTimeline:
    """Stamps are free of the network's jitter, but only arrivals can be trusted over time."""

    def __init__(self) -> None:
        self._last_us = self._last_arrival_us = -(2**62)
        # From stamp to time. After one wrong stamp there are two: it may be a stray or a reset.
        self._offsets_us: list[int] = []

    def reconnected(self) -> None:
        """A new connection's stamps have nothing to do with the last one's."""
        self._offsets_us = []

    def place(self, stamp_us: int | None, arrival_us: int) -> int:
        time_us = None if stamp_us is None else self._by_stamp(stamp_us, arrival_us)
        if time_us is None:
            # Times that ran ahead go at half speed until the clock has caught up.
            step_us = max(_MIN_STEP_US, (arrival_us - self._last_arrival_us) // 2)
            time_us = max(arrival_us, self._last_us + step_us)
        self._last_us, self._last_arrival_us = time_us, arrival_us
        return time_us

    def _by_stamp(self, stamp_us: int, arrival_us: int) -> int | None:
        earliest_us = max(self._last_us + _MIN_STEP_US, arrival_us - MAX_SKEW_US)
        for offset_us in self._offsets_us:
            if earliest_us <= stamp_us + offset_us <= arrival_us + MAX_SKEW_US:
                self._offsets_us = [offset_us]
                return stamp_us + offset_us
        self._offsets_us = [*self._offsets_us[-1:], arrival_us - stamp_us]
        return None
