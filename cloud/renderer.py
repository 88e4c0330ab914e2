"""Turns whatever a store holds that is in no video yet into MP4 files."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from threading import Event

from cloud.decoders import open_decoder
from cloud.following import Lull, follow
from cloud.options import DecoderOptions
from cloud.reconstruction import RestoredFrame
from cloud.store import Recording, StoreReader
from cloud.store.videos import VideoIndex
from cloud.video_series import VideoSeries
from protocol.stages import in_background
from trt_engines.backend import Backend


class Observer:
    """Hears of the renderer's progress, on its thread."""

    def frame_written(self, recording: Recording, frame: RestoredFrame) -> None:
        pass

    def recording_finished(self, recording: Recording, videos: list[Path]) -> None:
        pass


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
                index = VideoIndex(store)
                with VideoSeries(index, self._video_seconds) as videos:
                    for recording, event in events:
                        if isinstance(event, RestoredFrame):
                            videos.write(recording, event.notes.index, event.frame(self._boxes))
                            self._observer.frame_written(recording, event)
                            continue
                        videos.close(recording)
                        if event == Lull.finished:
                            index.mark_rendered(recording)
                            self._observer.recording_finished(recording, index.paths(recording))
            finally:
                stop.set()

    def _restored(
        self, folder: Path, stop: Event
    ) -> Generator[tuple[Recording, RestoredFrame | Lull], None, None]:
        with (
            StoreReader(folder) as store,
            closing(open_decoder(self._options, self._backend)) as decoder,
        ):
            for event in follow(store, decoder, stop):
                self.backend_name = decoder.backend_name
                yield event
