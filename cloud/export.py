"""Writes excerpts of a store, one after another, as video, pictures or detections."""

from __future__ import annotations

import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from cloud.excerpts import Excerpt
from cloud.options import DecoderName, DecoderOptions
from cloud.player import Player
from cloud.reconstruction import RestoredFrame
from cloud.store import StoreReader
from cloud.store.gaps import Gap, Reason
from cloud.store.reader import ChunkEntry
from cloud.writers import Mp4Writer, PngWriter, Y4mWriter
from cloud.writers.detections import DETECTION_WRITERS, NotedFrame
from cloud.writers.files import staged
from cloud.writers.video_file import VideoFileWriter
from protocol.errors import ProtocolError, SparsecamError
from protocol.pictures import PictureFormat
from protocol.stages import in_background
from trt_engines.backend import Backend

POLL_S = 0.01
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
        if self.detections and self.detections.suffix.lower() not in DETECTION_WRITERS:
            raise SparsecamError(
                f"--detections must end in .jsonl, .json (COCO) or .csv, not {self.detections.name}"
            )


def noted_frames(store: StoreReader, excerpts: Sequence[Excerpt]) -> Iterator[NotedFrame]:
    @lru_cache(maxsize=1)
    def picture_format(key: ChunkEntry | None) -> PictureFormat | None:
        with suppress(ProtocolError):
            return store.chunk(key).format if key else None
        return None

    for excerpt in excerpts:
        recording, frames = excerpt.recording, excerpt.frames
        for notes in store.notes(recording, frames.stop, frames.start):
            form = picture_format(store.key_entry(recording, notes.index))
            yield NotedFrame(excerpt.shifted(notes), recording.started_us + notes.time_us, form)


def restored_frames(
    store: StoreReader, excerpts: Sequence[Excerpt], player: Player
) -> Iterator[RestoredFrame]:
    for excerpt in excerpts:
        recording, frames = excerpt.recording, excerpt.frames
        # On to the recording's end, so that the last frames may look ahead as they always do.
        for frame in player.play(store, recording, frames.start, store.frame_count(recording)):
            if not isinstance(frame, RestoredFrame):
                time.sleep(POLL_S)
            elif frame.notes.index < frames.stop:
                yield replace(frame, notes=excerpt.shifted(frame.notes))
            else:
                break


def _gaps_in(store: StoreReader, excerpt: Excerpt) -> Iterator[Gap]:
    frames = excerpt.frames
    for gap in store.gaps(excerpt.recording):
        shared = min(gap.end_frame, frames.stop) - max(gap.first_frame, frames.start)
        if shared > 0 or (shared == 0 and not gap.frames):
            yield replace(gap, frames=min(gap.frames, shared))


class Export:
    """Afterwards `frames` were exported, and `lost_frames` could not be.

    Frames that a camera dropped or retention deleted are among the `gaps`, but are no failure.
    """

    def __init__(
        self, store: StoreReader, excerpts: Sequence[Excerpt], on_frame: Callable[[], None]
    ) -> None:
        self.frames = 0
        self.lost_frames = 0
        self.gaps = [gap for excerpt in excerpts for gap in _gaps_in(store, excerpt)]
        self._store, self._excerpts, self._on_frame = store, excerpts, on_frame

    def write(
        self,
        targets: Targets,
        options: DecoderOptions,
        backend: Backend,
        scheduler: str | None = None,
    ) -> None:
        if (targets.video or targets.frames) and options.decoder == DecoderName.none:
            raise SparsecamError("--decoder none gives no pictures: export --detections alone")
        nothing = SparsecamError("the store holds no frame of this camera that can be decoded")
        if not self._excerpts:
            raise nothing
        with ExitStack() as stack:
            video = pngs = None
            if targets.video:
                writer = _VIDEO_WRITERS[targets.video.suffix.lower()]
                interval_us = self._excerpts[0].recording.hello.frame_interval_us
                video = stack.enter_context(writer(targets.video, interval_us))
            if targets.frames:
                pngs = stack.enter_context(PngWriter(targets.frames))
            if targets.detections:
                file = stack.enter_context(staged(targets.detections))
                self._write_detections(file, targets.detections.suffix.lower())
            if video or pngs:
                self.frames = 0
                restoring = in_background(self._restored(options, backend, scheduler))
                for restored in stack.enter_context(restoring):
                    frame = restored.frame(targets.boxes)
                    if video:
                        video.write(frame)
                    if pngs:
                        pngs.write(frame, restored.notes.index)
                    self.frames += 1
                    self._on_frame()
            if not self.frames:
                raise nothing
        meant = sum(g.frames for g in self.gaps if g.reason in (Reason.dropped, Reason.deleted))
        self.lost_frames = max(0, sum(len(e.frames) for e in self._excerpts) - self.frames - meant)

    def _write_detections(self, path: Path, suffix: str) -> None:
        def counted() -> Iterator[NotedFrame]:
            for frame in noted_frames(self._store, self._excerpts):
                self.frames += 1
                yield frame

        labels = dict.fromkeys(label for e in self._excerpts for label in e.recording.hello.labels)
        # Without the byte-order mark, Excel misreads every accent in a CSV.
        encoding = "utf-8-sig" if suffix == ".csv" else "utf-8"
        with path.open("w", encoding=encoding, newline="") as file:
            DETECTION_WRITERS[suffix](file, counted(), list(labels))

    def _restored(
        self, options: DecoderOptions, backend: Backend, scheduler: str | None
    ) -> Generator[RestoredFrame, None, None]:
        with (
            StoreReader(self._store.folder) as store,
            closing(Player(options, backend, scheduler)) as player,
        ):
            yield from restored_frames(store, self._excerpts, player)
