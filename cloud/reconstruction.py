"""Measured frames in, pictures out, in order."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from cloud.decoders import Decoder
from cloud.tracks import Track
from cloud.writers import draw_boxes
from protocol.chunks import FrameNotes, MeasuredFrame
from protocol.codec.layout import Layout
from protocol.pictures import Frame, Picture, Plane

# Of one stream, beside the run that is being read: one group at 720p. Larger pictures keep the
# cores busy with their tiles.
MAX_PIXELS_UNDER_WAY = 10_000_000


@dataclass(frozen=True, eq=False)
class RestoredFrame:
    notes: FrameNotes
    picture: Picture

    def frame(self, boxes: bool) -> Frame:
        picture = draw_boxes(self.picture, self.notes.detections) if boxes else self.picture
        return Frame(picture, self.notes.time_us)


class Reconstruction:
    """One stream. A fixed schedule's frames wait for the next key frame, which improves them.

    The decoder's workers restore while the caller brings more frames, of this stream or others.
    So the pictures lag behind: `drain` when no more frames are at hand.
    """

    def __init__(self, decoder: Decoder) -> None:
        self._decoder = decoder
        self._tracks: list[Track[Any]] = []
        self._waiting: list[MeasuredFrame] = []
        self._under_way: deque[Iterator[RestoredFrame]] = deque()

    def add(self, frame: MeasuredFrame) -> Iterator[RestoredFrame]:
        layout = frame.layout
        if not self._tracks or self._tracks[0].layout != layout:
            yield from self.flush()
            self._tracks = [
                self._decoder.track(layout, plane) for plane in range(len(frame.planes))
            ]
        elif frame.age == 0:
            self._begin(next_key=frame)
        self._waiting.append(frame)
        if not layout.schedule.looks_ahead:
            self._begin(next_key=None)
        yield from self.drain(leaving=_runs_at_once(layout, self._tracks[0].workers.count))

    def drain(self, leaving: int = 0) -> Iterator[RestoredFrame]:
        """Waits for the frames that are being restored, but for the last few runs of them."""
        while len(self._under_way) > leaving:
            yield from self._under_way.popleft()

    def flush(self) -> Iterator[RestoredFrame]:
        """Restores what waits, as the stream has ended or has a gap. A key frame must follow."""
        self._begin(next_key=None)
        self._tracks = []
        yield from self.drain()

    def _begin(self, next_key: MeasuredFrame | None) -> None:
        frames, self._waiting = self._waiting, []
        if frames:
            restoring = [
                track.restore(
                    [frame.planes[index] for frame in frames],
                    frames[0].age,
                    next_key.planes[index] if next_key else None,
                )
                for index, track in enumerate(self._tracks)
            ]
            self._under_way.append(_joined(frames, restoring))


def _runs_at_once(layout: Layout, workers: int) -> int:
    if layout.schedule.adaptive:  # each frame builds on the last
        return min(workers, 1)
    pixels = layout.schedule.group * layout.format.width * layout.format.height
    return min(workers, MAX_PIXELS_UNDER_WAY // pixels)


def _joined(frames: list[MeasuredFrame], tracks: list[Iterator[Plane]]) -> Iterator[RestoredFrame]:
    form = frames[0].layout.format
    for frame, *planes in zip(frames, *tracks, strict=True):
        pixels = (p[:h, :w] for p, (h, w) in zip(planes, form.plane_shapes, strict=True))
        yield RestoredFrame(frame.notes, Picture(form, tuple(pixels)))
