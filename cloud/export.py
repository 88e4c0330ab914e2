"""Writes a camera's recordings out of a store, one after another, as video, pictures or JSON."""

from __future__ import annotations

import json
from collections.abc import Callable, Generator
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TextIO

from cloud.decoders import open_decoder
from cloud.options import DecoderName, DecoderOptions
from cloud.playback import Playback
from cloud.reconstruction import RestoredFrame
from cloud.store import Recording, StoreReader
from cloud.store.gaps import Gap, Reason
from cloud.writers import Mp4Writer, PngWriter, Y4mWriter
from cloud.writers.files import staged
from cloud.writers.video_file import VideoFileWriter
from protocol.chunks import FrameNotes
from protocol.errors import SparsecamError
from protocol.stages import in_background
from trt_engines.backend import Backend

_VIDEO_WRITERS: dict[str, type[VideoFileWriter]] = {".mp4": Mp4Writer, ".y4m": Y4mWriter}


@dataclass(frozen=True)
class Targets:
    video: Path | None = None
    frames: Path | None = None
    detections: Path | None = None
    boxes: bool = False

    def __post_init__(self) -> None:
        if not (self.video or self.frames or self.detections):
            raise SparsecamError("nothing to export: give --video, --frames or --detections")
        if self.video and self.video.suffix.lower() not in _VIDEO_WRITERS:
            raise SparsecamError(f"--video must end in .mp4 or .y4m, not {self.video.name}")


def choose_recordings(store: StoreReader, camera: str | None, nth: int | None) -> list[Recording]:
    cameras = store.cameras()
    if not cameras:
        raise SparsecamError(f"the store {store.folder} holds no recordings")
    if camera is None and len(cameras) == 1:
        camera = cameras[0]
    if camera not in cameras:
        raise SparsecamError(f"choose one of the store's cameras with --camera: {cameras}")
    recordings = store.recordings(camera)
    if nth is not None and nth > len(recordings):
        raise SparsecamError(f"{camera!r} has recordings 1 to {len(recordings)}, and no {nth}")
    return recordings if nth is None else [recordings[nth - 1]]


def _json_line(notes: FrameNotes) -> str:
    line = {
        "frame": notes.index,
        "time": notes.time_us / 1e6,
        "objects": notes.detections.as_json(),
    }
    return json.dumps(line | ({"held": True} if notes.detections.held else {})) + "\n"


@dataclass(frozen=True)
class _Start:
    """Where a recording begins in the export: numbers and times run on from the one before."""

    frame: int = 0
    time_us: int = 0

    def shift(self, notes: FrameNotes) -> FrameNotes:
        return replace(notes, index=notes.index + self.frame, time_us=notes.time_us + self.time_us)


class Export:
    """Afterwards `frames` were exported, and `lost_frames` could not be.

    Frames that a camera dropped or retention deleted are among the `gaps`, but are no failure.
    """

    def __init__(
        self, store: StoreReader, recordings: list[Recording], on_frame: Callable[[], None]
    ) -> None:
        self.frames = 0
        self.lost_frames = 0
        self.gaps: list[Gap] = [gap for recording in recordings for gap in store.gaps(recording)]
        self._store, self._recordings, self._on_frame = store, recordings, on_frame

    def write(self, targets: Targets, options: DecoderOptions, backend: Backend) -> None:
        if (targets.video or targets.frames) and options.decoder == DecoderName.none:
            raise SparsecamError("--decoder none gives no pictures: export --detections alone")
        with ExitStack() as stack:
            writers: list[VideoFileWriter | PngWriter] = []
            if targets.video:
                writer = _VIDEO_WRITERS[targets.video.suffix.lower()]
                interval_us = self._recordings[0].hello.frame_interval_us
                writers.append(stack.enter_context(writer(targets.video, interval_us)))
            if targets.frames:
                writers.append(stack.enter_context(PngWriter(targets.frames)))
            lines = None
            if targets.detections:
                file = stack.enter_context(staged(targets.detections))
                lines = stack.enter_context(file.open("w", encoding="utf-8"))
            starts = self._write_notes(lines)
            if writers:
                self.frames = 0
                for restored in stack.enter_context(
                    in_background(self._restored(starts, options, backend))
                ):
                    frame = restored.frame(targets.boxes)
                    for target in writers:
                        target.write(frame)
                    self.frames += 1
                    self._on_frame()
            if not self.frames:
                raise SparsecamError("the store holds no frame of this camera that can be decoded")
            meant = sum(g.frames for g in self.gaps if g.reason in (Reason.dropped, Reason.deleted))
            self.lost_frames = max(0, starts[-1].frame - self.frames - meant)

    def _write_notes(self, lines: TextIO | None) -> list[_Start]:
        """Returns where each recording starts, then where the last one ends."""
        starts = [_Start()]
        for recording in self._recordings:
            start, end_us = starts[-1], starts[-1].time_us
            frames = self._store.frame_count(recording)
            for notes in self._store.notes(recording, frames):
                shifted = start.shift(notes)
                end_us = shifted.time_us + recording.hello.frame_interval_us
                self.frames += 1
                if lines:
                    lines.write(_json_line(shifted))
            starts.append(_Start(start.frame + frames, end_us))
        return starts

    def _restored(
        self, starts: list[_Start], options: DecoderOptions, backend: Backend
    ) -> Generator[RestoredFrame, None, None]:
        with (
            StoreReader(self._store.folder) as store,
            closing(open_decoder(options, backend)) as decoder,
        ):
            for recording, start, end in zip(self._recordings, starts, starts[1:], strict=False):
                playback = Playback(store, recording, decoder, end_frame=end.frame - start.frame)
                while playback.is_ready():
                    for restored in playback.advance():
                        yield replace(restored, notes=start.shift(restored.notes))
