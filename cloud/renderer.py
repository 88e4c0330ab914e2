"""Turns whatever a store holds that is in no video yet into MP4 files."""

from __future__ import annotations

import logging
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from threading import Event

from cloud.decoders import open_decoder
from cloud.following import Attempt, Follower, Happening, Lull
from cloud.options import DecoderOptions
from cloud.reconstruction import RestoredFrame
from cloud.store import Recording, StoreReader
from cloud.store.videos import VideoIndex
from cloud.video_series import VideoSeries
from protocol.stages import in_background
from trt_engines.backend import Backend

log = logging.getLogger(__name__)


class Observer:
    """Hears of the renderer's progress, on its thread."""

    def frame_written(self, recording: Recording, frame: RestoredFrame) -> None:
        pass

    def recording_finished(self, recording: Recording, videos: list[Path]) -> None:
        pass

    def recording_failed(self, recording: Recording, error: Exception) -> None:
        camera = recording.hello.camera
        log.error(
            "%s: the video of recording %d waits for a retry: %r", camera, recording.id, error
        )


class Renderer:
    def __init__(
        self,
        options: DecoderOptions,
        backend: Backend,
        observer: Observer,
        *,
        boxes: bool,
        video_seconds: float,
    ) -> None:
        self.backend_name: str | None = None
        self._options, self._backend, self._observer = options, backend, observer
        self._boxes, self._video_seconds = boxes, video_seconds

    def check(self) -> None:
        """Fails now if the weights or the back end are wrong."""
        open_decoder(self._options, self._backend).close()

    def run(self, folder: Path, stop: Event) -> None:
        """Runs until `stop` is set, and sets it if it fails."""
        with StoreReader(folder) as store, in_background(self._restored(folder, stop)) as events:
            try:
                self._index = VideoIndex(store)
                with VideoSeries(self._index, self._video_seconds) as self._videos:
                    for attempt, happening in events:
                        self._handle(attempt, happening)
            finally:
                stop.set()

    def _handle(self, attempt: Attempt, happening: Happening) -> None:
        recording = attempt.recording
        if attempt.failed and not isinstance(happening, Exception):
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
                self._index.mark_rendered(recording)
                self._observer.recording_finished(recording, self._index.paths(recording))
        except Exception as error:
            attempt.failed = True
            self._videos.close(recording, keep=False)
            self._observer.recording_failed(recording, error)

    def _restored(
        self, folder: Path, stop: Event
    ) -> Generator[tuple[Attempt, Happening], None, None]:
        with (
            StoreReader(folder) as store,
            closing(open_decoder(self._options, self._backend)) as decoder,
        ):
            for event in Follower(store, decoder).follow(stop):
                self.backend_name = decoder.backend_name
                yield event
