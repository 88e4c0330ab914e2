"""What the times at which a trial's frames arrived say about rate and latency."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from benchmarks.rig.timetable import Timetable
from benchmarks.rows import Row
from benchmarks.timing import with_latencies

MAX_LATENCY_S = 1.0  # at the 99th percentile
MAX_SLIP = 0.05  # of a second, each second


class Arrivals:
    """When frames reached one place, in seconds since the start."""

    def __init__(self, timetable: Timetable) -> None:
        self._timetable = timetable
        self.reached = [0] * timetable.cameras  # each camera's frames before this one have come
        self._at_s = np.full((timetable.cameras, timetable.end_frame), np.nan)

    def note(self, camera: int, reached: int, at_s: float) -> None:
        if reached > self.reached[camera]:
            self._at_s[camera, self.reached[camera] : reached] = at_s
            self.reached[camera] = reached

    @property
    def complete(self) -> bool:
        return min(self.reached) >= self._timetable.end_frame

    @property
    def fps(self) -> float:
        """Summed over the cameras. A frame's exposure starts an interval before it is due."""
        table, total = self._timetable, 0.0
        for camera, reached in enumerate(self.reached):
            if reached > table.warm_up:
                seconds = self._at_s[camera, reached - 1] - table.due_s(camera, table.warm_up - 1)
                total += (reached - table.warm_up) / seconds
        return float(total)

    def _latencies_s(self) -> np.ndarray:
        """(cameras, frames), with NaN for those that never came."""
        table = self._timetable
        frames = range(table.warm_up, table.end_frame)
        due_s = [
            [table.due_s(camera, frame) for frame in frames] for camera in range(table.cameras)
        ]
        return np.asarray(self._at_s[:, table.warm_up :] - due_s)

    @property
    def keeps_up(self) -> bool:
        """All came, promptly, and the last third were hardly later than the first."""
        latencies_s, third = self._latencies_s(), max(1, self._timetable.frames // 3)
        slip_s = np.median(latencies_s[:, -third:]) - np.median(latencies_s[:, :third])
        allowed_s = MAX_SLIP * self._timetable.frames * self._timetable.interval_us / 1e6
        return bool(slip_s <= allowed_s and np.percentile(latencies_s, 99) <= MAX_LATENCY_S)

    def row(self, case: str, backend: str) -> Row:
        """Latencies are of the frames that came, and only of a paced trial."""
        row = Row(case, self.fps, "fps", backend, cameras=self._timetable.cameras)
        if not self._timetable.paced:
            return row
        latencies_s = self._latencies_s()
        row = with_latencies(row, latencies_s[~np.isnan(latencies_s)].tolist())
        return replace(row, keeps_up=self.keeps_up)
