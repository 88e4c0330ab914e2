"""The frames that wait between a live camera and its reader."""

from __future__ import annotations

from collections import deque
from dataclasses import replace

from protocol.pictures import Frame

MAX_WAIT_S = 0.2
MAX_FRAMES = 16


class Backlog:
    """Holds a burst from the network whole, but skips to the newest frame for a slow reader.

    Frames come out with times from 0. What was dropped before the first is no part of a recording.
    """

    def __init__(self) -> None:
        self._waiting: deque[tuple[Frame, float]] = deque()
        self._behind = False
        self._start_us: int | None = None

    def __len__(self) -> int:
        return len(self._waiting)

    def put(self, frame: Frame, now_s: float) -> None:
        self._waiting.append((frame, now_s))
        self._catch_up(now_s)

    def take(self, now_s: float) -> Frame:
        self._catch_up(now_s)
        self._behind = False
        frame, _ = self._waiting.popleft()
        if self._start_us is None:
            self._start_us = frame.time_us
            return Frame(frame.picture, 0)
        return replace(frame, time_us=frame.time_us - self._start_us)

    def _catch_up(self, now_s: float) -> None:
        self._behind |= len(self) > MAX_FRAMES or now_s - self._waiting[0][1] > MAX_WAIT_S
        if self._behind:
            frames, since_s = [frame for frame, _ in self._waiting], self._waiting[-1][1]
            newest = replace(
                frames[-1],
                missed=len(frames) - 1 + sum(frame.missed for frame in frames),
                after_outage=any(frame.after_outage for frame in frames),
            )
            self._waiting = deque([(newest, since_s)])
