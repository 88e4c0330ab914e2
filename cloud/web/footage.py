"""One recording's frames: copied from its MP4s where those serve, and else reconstructed."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import dropwhile, takewhile

import av
import numpy as np

from cloud.decoders import Decoder
from cloud.playback import Playback, frame_by_frame
from cloud.reconstruction import RestoredFrame
from cloud.store import Recording, StoreReader
from cloud.store.videos import Video
from protocol.chunks import FrameNotes
from protocol.pictures import Picture, PictureFormat

PART_FRAMES = 60
_TICK_US = 12  # an MP4's times are this coarse


@dataclass(frozen=True)
class Noted:
    notes: FrameNotes
    format: PictureFormat


@dataclass(frozen=True)
class Part:
    """What a player loads at a time. Without a `video`, it must be reconstructed."""

    first: Noted
    last: Noted
    video: Video | None


class Footage:
    def __init__(self, store: StoreReader, recording: Recording) -> None:
        self.store, self.recording = store, recording

    def noted(self, first_frame: int, end_frame: int = 1 << 62) -> Iterator[Noted]:
        """The frames in that range that can be decoded."""
        frames = self.store.notes_and_formats(self.recording, end_frame, first_frame)
        return (Noted(notes, form) for notes, form in frames if form)

    def frame(self, index: int) -> Noted | None:
        return next(self.noted(index, index + 1), None)

    def noted_from(self, from_us: int) -> Iterator[Noted]:
        key = self.store.key_entry_at(self.recording, from_us)
        frames = self.noted(key.first_frame if key else 0)
        return dropwhile(lambda frame: frame.notes.time_us < from_us, frames)

    def noted_between(self, from_us: int, until_us: int) -> Iterator[Noted]:
        return takewhile(lambda frame: frame.notes.time_us < until_us, self.noted_from(from_us))

    def part_at(self, time_us: int) -> Part | None:
        """The one that shows at that time, or else the next."""
        store, recording = self.store, self.recording
        shown = next(self.noted_from(time_us - recording.hello.frame_interval_us + 1), None)
        if shown is None:
            return None
        index = shown.notes.index
        for video in self.videos(index, index + 1):
            first, last = self.frame(video.first_frame), self.frame(video.end_frame - 1)
            if first and last:
                return Part(first, last, video)
        # Parts are whole groups, cut at the same places for everyone so that they can be kept.
        key = store.key_entry(recording, index)
        slot = (key.first_frame if key else index) // PART_FRAMES * PART_FRAMES
        start, end = (store.next_key_entry(recording, f) for f in (slot, slot + PART_FRAMES))
        frames = (
            list(self.noted(start.first_frame, end.first_frame if end else 1 << 62))
            if start
            else []
        )
        return Part(frames[0], frames[-1], None) if frames else None

    def videos(self, first_frame: int, end_frame: int) -> list[Video]:
        """Boxes that are part of the picture cannot be switched off, so those do not serve."""
        videos = self.store.videos(self.recording, first_frame, end_frame)
        return [video for video in videos if not video.has_boxes and video.path.is_file()]

    def pictures(
        self, first_frame: int, end_frame: int, decoder: Callable[[], Decoder]
    ) -> Iterator[RestoredFrame | None]:
        """None stands for a frame that only leads up to the first."""
        for video in [*self.videos(first_frame, end_frame), None]:
            until = video.first_frame if video else end_frame
            if next(self.noted(first_frame, until), None):
                for frame in self.reconstructed(first_frame, until, decoder()):
                    yield frame if frame.notes.index >= first_frame else None
            first_frame = max(first_frame, until)
            for frame in self._copied(video, first_frame, end_frame) if video else ():
                first_frame = frame.notes.index + 1
                yield frame

    def reconstructed(
        self, first_frame: int, end_frame: int, decoder: Decoder
    ) -> Iterator[RestoredFrame]:
        """From the key frame that `first_frame` builds on."""
        store, recording = self.store, self.recording
        key = store.key_entry(recording, first_frame)
        next_key = store.next_key_entry(recording, end_frame)  # it improves the frames before it
        playback = Playback(
            store,
            recording,
            decoder,
            first_frame=key.first_frame if key else first_frame,
            end_frame=next_key.end_frame if next_key else 1 << 62,
        )
        for frame in filter(None, frame_by_frame(playback)):
            if frame.notes.index < end_frame:
                yield frame
            if frame.notes.index >= end_frame - 1:
                return

    def _copied(self, video: Video, first_frame: int, end_frame: int) -> Iterator[RestoredFrame]:
        """Ends early where the file is broken, or the pictures were fitted to another size."""
        if (opening := self.frame(video.first_frame)) is None:
            return
        form = replace(opening.format, gray=False)
        with suppress(av.FFmpegError, OSError), av.open(str(video.path)) as file:
            decoded = None
            for noted in self.noted(first_frame, min(end_frame, video.end_frame)):
                time_us = noted.notes.time_us - opening.notes.time_us
                if decoded is None:
                    file.seek(time_us)
                    decoded = ((f, (f.time or 0) * 1e6) for f in file.decode(video=0))
                frame, at_us = next((p for p in decoded if p[1] > time_us - _TICK_US), (None, 0))
                if not frame or at_us > time_us + _TICK_US or noted.format != opening.format:
                    return
                planes = (
                    np.frombuffer(memoryview(plane), np.uint8).reshape(plane.height, -1)[:h, :w]
                    for plane, (h, w) in zip(frame.planes, form.plane_shapes, strict=True)
                )
                yield RestoredFrame(noted.notes, Picture(form, tuple(planes)))
