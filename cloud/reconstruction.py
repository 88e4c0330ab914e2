"""Measured frames in, pictures out, in order."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from cloud.decoders import Decoder
from cloud.tracks import Track
from cloud.writers import draw_boxes
from protocol.chunks import FrameNotes, MeasuredFrame
from protocol.pictures import Frame, Picture


@dataclass(frozen=True, eq=False)
class RestoredFrame:
    notes: FrameNotes
    picture: Picture

    def frame(self, boxes: bool) -> Frame:
        picture = draw_boxes(self.picture, self.notes.detections) if boxes else self.picture
        return Frame(picture, self.notes.time_us)


class Reconstruction:
    """One stream. A fixed schedule's frames wait for the next key frame, which improves them."""

    def __init__(self, decoder: Decoder) -> None:
        self._decoder = decoder
        self._tracks: list[Track[Any]] = []
        self._waiting: list[MeasuredFrame] = []

    def add(self, frame: MeasuredFrame) -> Iterator[RestoredFrame]:
        layout = frame.layout
        if not self._tracks or self._tracks[0].layout != layout:
            yield from self.flush()
            self._tracks = [
                self._decoder.track(layout, plane) for plane in range(len(frame.planes))
            ]
        elif frame.age == 0:
            yield from self._restore(next_key=frame)
        self._waiting.append(frame)
        if layout.schedule.adaptive or layout.schedule.group == 1:
            yield from self._restore(next_key=None)

    def flush(self) -> Iterator[RestoredFrame]:
        """Restores what waits, as the stream has ended or has a gap. A key frame must follow."""
        yield from self._restore(next_key=None)
        self._tracks = []

    def _restore(self, next_key: MeasuredFrame | None) -> Iterator[RestoredFrame]:
        frames, self._waiting = self._waiting, []
        if not frames:
            return
        form = frames[0].layout.format
        restoring = [
            track.restore(
                [frame.planes[index] for frame in frames],
                frames[0].age,
                next_key.planes[index] if next_key else None,
            )
            for index, track in enumerate(self._tracks)
        ]
        for frame, *planes in zip(frames, *restoring, strict=True):
            pixels = (p[:h, :w] for p, (h, w) in zip(planes, form.plane_shapes, strict=True))
            yield RestoredFrame(frame.notes, Picture(form, tuple(pixels)))
