"""What the routes work with."""

from __future__ import annotations

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from threading import Event

from cloud.options import DecoderName, DecoderOptions
from cloud.renderer import Renderer
from cloud.store import StoreReader
from cloud.web.live import LiveFrames
from cloud.web.workshop import Steps, Tools, Workshop
from trt_engines.backend import Backend

STILLS_BYTES = 32 << 20  # in memory
VIDEOS_BYTES = 1 << 30  # in a temporary folder


class Site:
    """Stills have a workshop of their own, so that they never wait for a network."""

    def __init__(self, folder: Path, decoding: DecoderOptions, backend: Backend) -> None:
        self.folder = folder
        only_stores = decoding.decoder == DecoderName.none
        self.decoder = DecoderName.csvideonet if only_stores else decoding.decoder
        self.live = LiveFrames()
        self.stills = Workshop(Tools(folder, decoding, backend), STILLS_BYTES)
        self.videos = Workshop(Tools(folder, decoding, backend), VIDEOS_BYTES)
        self.renderer: Renderer | None = None  # of a cloud that reconstructs
        self.storing_trouble: str | None = None

    def note_trouble(self, cause: str | None) -> None:
        self.storing_trouble = cause

    def open_decoder(self) -> None:
        """So that wrong weights or a wrong back end show now, and not at the first video."""

        def opening(tools: Tools) -> Steps:
            tools.decoder(self.decoder)
            yield 1
            return b""

        while (outcome := self.videos.ask(self.decoder, opening).outcome) is None:
            time.sleep(0.02)
        if isinstance(outcome, Exception):
            raise outcome

    def store(self) -> StoreReader:
        return StoreReader(self.folder)

    @property
    def backend_name(self) -> str | None:
        """None while nothing has needed the decoder."""
        if self.renderer:
            return self.renderer.backend_name
        return self.videos.tools.backend_name(self.decoder)

    @contextmanager
    def at_work(self) -> Iterator[None]:
        stop = Event()
        with ThreadPoolExecutor(3, "viewer") as threads:
            running = [threads.submit(shop.run, stop) for shop in (self.stills, self.videos)]
            if self.renderer is None:
                running.append(threads.submit(self.live.follow, self.folder, stop))
            try:
                yield
            finally:
                stop.set()
            for future in running:
                future.result()
