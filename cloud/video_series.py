"""Each recording's video, as a series of MP4 files in the store."""

from __future__ import annotations

import sqlite3
from contextlib import suppress
from dataclasses import dataclass
from types import TracebackType

from cloud.store import Recording
from cloud.store.progress import Progress
from cloud.writers import Mp4Writer
from cloud.writers.files import leftover_path, remove_leftovers
from protocol.errors import SparsecamError
from protocol.pictures import Frame

VIDEO_SECONDS = 60.0


@dataclass
class _OpenVideo:
    recording: Recording
    writer: Mp4Writer
    first_frame: int
    first_time_us: int
    end_frame: int


class VideoSeries:
    """An MP4 is listed only once it is whole, so a restart goes on from the last listed frame."""

    def __init__(self, progress: Progress, seconds_each: float) -> None:
        self._progress, self._longest_us = progress, seconds_each * 1e6
        self._open: dict[int, _OpenVideo] = {}
        progress.folder.mkdir(exist_ok=True)
        remove_leftovers(progress.folder)

    def write(self, recording: Recording, number: int, frame: Frame) -> None:
        video = self._open.get(recording.id)
        if video is None or frame.time_us - video.first_time_us >= self._longest_us:
            self.close(recording)
            nameless = leftover_path(self._progress.folder)  # until its last frame is known
            writer = Mp4Writer(nameless, recording.hello.frame_interval_us)
            video = _OpenVideo(recording, writer, number, frame.time_us, number)
            self._open[recording.id] = video
        video.writer.write(frame)
        video.end_frame = number + 1

    def close(self, recording: Recording, *, keep: bool = True) -> None:
        if video := self._open.pop(recording.id, None):
            video.writer.close(keep=keep)
            if keep:
                frames = (video.first_frame, video.end_frame)
                self._progress.add_video(recording, video.writer.path, *frames)

    def __enter__(self) -> VideoSeries:
        return self

    def __exit__(
        self, error: type[BaseException] | None, *_: BaseException | TracebackType | None
    ) -> None:
        try:
            for video in list(self._open.values()) if error is None else ():
                # What cannot be kept now is written again at the next start.
                with suppress(SparsecamError, OSError, sqlite3.Error):
                    self.close(video.recording)
        finally:
            for video in self._open.values():
                video.writer.close(keep=False)
