"""Turns whatever a store holds that is in no video yet into MP4 files."""

from __future__ import annotations

import logging
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

from cloud.following import Attempt, Follower, Happening, Lull
from cloud.live_view import LiveView
from cloud.options import DecoderOptions
from cloud.player import Player
from cloud.reconstruction import RestoredFrame
from cloud.store import Recording, StoreReader
from cloud.store.progress import Progress
from cloud.video_series import VideoSeries
from protocol.stages import in_background
from trt_engines.backend import Backend

log = logging.getLogger(__name__)


class Observer:
    """Hears of the renderer's progress, on its threads."""

    def watches(self, recording: Recording) -> bool:
        """Whether its newest frames are worth reconstructing ahead of its video. Asked often."""
        return True

    def frame_shown(self, recording: Recording, frame: RestoredFrame) -> None:
        """The live view: each frame is newer than the last, and some may be left out."""

    def frame_written(self, recording: Recording, frame: RestoredFrame) -> None:
        """Every frame, in order."""

    def recording_finished(self, recording: Recording, videos: list[Path]) -> None:
        pass

    def recording_failed(self, recording: Recording, error: Exception) -> None:
        camera = recording.hello.camera
        log.error(
            "%s: the video of recording %d waits for a retry: %r", camera, recording.id, error
        )


class Renderer:
    """Entering it opens the decoder, and so fails if the weights or the back end are wrong."""

    def __init__(
        self,
        options: DecoderOptions,
        backend: Backend,
        observer: Observer,
        *,
        boxes: bool,
        video_seconds: float,
        scheduler: str | None = None,
        only: bytes | None = None,
    ) -> None:
        """Given `only`, a recording's token, it leaves the rest of the store alone."""
        self._options, self._backend, self._observer = options, backend, observer
        self._boxes, self._video_seconds = boxes, video_seconds
        self._scheduler, self._only = scheduler, only

    def __enter__(self) -> Renderer:
        self._thread = ThreadPoolExecutor(1)  # a decoder belongs to the thread that opened it
        self._thread.submit(self._open).result()
        return self

    def _open(self) -> None:
        self._player = Player(self._options, self._backend, self._scheduler)
        self._decoder = self._player.decoder  # the live view's, even beside a cluster

    def __exit__(self, *exception: object) -> None:
        with self._thread:
            self._thread.submit(self._player.close).result()

    @property
    def backend_name(self) -> str:
        return self._decoder.backend_name

    def run(self, folder: Path, stop: Event) -> None:
        """Runs until `stop` is set, and sets it if it fails."""
        with (
            StoreReader(folder) as self._store,
            in_background(self._restored(folder, stop), thread=self._thread) as events,
        ):
            try:
                self._progress = Progress(self._store, boxes=self._boxes)
                with VideoSeries(self._progress, self._video_seconds) as self._videos:
                    for attempt, happening in events:
                        self._handle(attempt, happening)
            finally:
                stop.set()

    def _handle(self, attempt: Attempt, happening: Happening) -> None:
        recording = attempt.recording
        if attempt.failed:
            return  # it was already on its way
        try:
            if isinstance(happening, Exception):
                raise happening
            if isinstance(happening, RestoredFrame):
                self._videos.write(recording, happening.notes.index, happening.frame(self._boxes))
                self._observer.frame_written(recording, happening)
                return
            self._videos.close(recording)
            if happening == Lull.finished:
                self._progress.mark_rendered(recording)
                paths = [video.path for video in self._store.videos(recording)]
                self._observer.recording_finished(recording, paths)
            attempt.closed = True
        except Exception as error:
            self._videos.close(recording, keep=False)
            attempt.failed = True
            self._observer.recording_failed(recording, error)

    def _restored(
        self, folder: Path, stop: Event
    ) -> Generator[tuple[Attempt, Happening], None, None]:
        with StoreReader(folder) as store:
            view = LiveView(
                store, self._decoder, self._observer.watches, self._observer.frame_shown
            )
            yield from Follower(store, self._player, view, self._only).follow(stop)
