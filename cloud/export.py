"""Writes excerpts of a store, one after another, as video, pictures or detections."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path

from cloud.excerpts import Excerpt
from cloud.options import DecoderName, DecoderOptions
from cloud.player import Player
from cloud.reading import noted_frames, restored_frames
from cloud.reconstruction import RestoredFrame
from cloud.store import StoreReader
from cloud.store.gaps import Gap, Reason, by_reason
from cloud.writers import Mp4Writer, PngWriter, Y4mWriter
from cloud.writers.detections import DETECTION_WRITERS, NotedFrame
from cloud.writers.files import staged
from cloud.writers.video_file import VideoFileWriter
from protocol.errors import SparsecamError
from protocol.stages import in_background
from trt_engines.backend import Backend

_VIDEO_WRITERS: dict[str, type[VideoFileWriter]] = {".mp4": Mp4Writer, ".y4m": Y4mWriter}
_NO_FAILURE = {Reason.dropped, Reason.deleted}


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


def _gaps_in(store: StoreReader, excerpt: Excerpt) -> Iterator[Gap]:
    recording, frames = excerpt.recording, excerpt.frames
    keys = store.key_entry(recording, frames.start), store.next_key_entry(recording, frames.stop)
    from_us, until_us = keys[0].first_us if keys[0] else 0, keys[1].first_us if keys[1] else 1 << 62
    for gap in store.each_gap(recording, from_us, until_us + 1):
        first, end = max(gap.first_frame, frames.start), min(gap.end_frame, frames.stop)
        if (first, end) == (gap.first_frame, gap.end_frame):
            yield gap
        elif first < end:
            # Dropped frames lie scattered among stored ones.
            stored = sum(1 for _ in store.notes(recording, end, first))
            yield replace(gap, frames=end - first - stored * (gap.reason == Reason.dropped))


class Export:
    """Afterwards `frames` were exported, and `lost_frames` could not be.

    Frames that a camera dropped or retention deleted are among the `gaps`, but are no failure.
    """

    def __init__(
        self, store: StoreReader, excerpts: Sequence[Excerpt], on_frame: Callable[[], None]
    ) -> None:
        self.frames = 0
        self.lost_frames = 0
        with store.snapshot():
            self.gaps = by_reason(gap for excerpt in excerpts for gap in _gaps_in(store, excerpt))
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
                for restored in filter(None, stack.enter_context(restoring)):
                    frame = restored.frame(targets.boxes)
                    if video:
                        video.write(frame)
                    if pngs:
                        pngs.write(frame, restored.notes.index)
                    self.frames += 1
                    self._on_frame()
            if not self.frames:
                raise nothing
        meant = sum(self.gaps[why].frames for why in self.gaps.keys() & _NO_FAILURE)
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
    ) -> Generator[RestoredFrame | None, None, None]:
        with (
            StoreReader(self._store.folder) as store,
            closing(Player(options, backend, scheduler)) as player,
        ):
            yield from restored_frames(store, self._excerpts, player)
