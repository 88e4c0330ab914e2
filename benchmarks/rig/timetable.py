"""When each camera of a trial takes each frame."""

from __future__ import annotations

from dataclasses import dataclass

from protocol.chunks import CHUNK_SPAN_US


@dataclass(frozen=True)
class Timetable:
    """A camera sends `warm_up` frames as soon as it can, and the rest from a common start."""

    cameras: int
    frames: int  # after the warm-up
    interval_us: int
    paced: bool = True

    @property
    def warm_up(self) -> int:
        """Enough to complete a chunk."""
        return -(-CHUNK_SPAN_US // self.interval_us)

    @property
    def end_frame(self) -> int:
        return self.warm_up + self.frames

    def due_s(self, camera: int, frame: int) -> float:
        """Since the start. Cameras are spread over a chunk's span, as real ones are not in step."""
        phase_us = CHUNK_SPAN_US * camera / self.cameras
        return self.paced * (phase_us + (frame - self.warm_up) * self.interval_us) / 1e6
