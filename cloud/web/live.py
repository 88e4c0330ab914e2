"""Each watched camera's newest frame. Viewers fetch it, so a slow one has no queue to fill."""

from __future__ import annotations

import logging
import sqlite3
import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from threading import Event, Lock

from cloud.decoders import Decoder
from cloud.live_view import LiveView
from cloud.reconstruction import RestoredFrame
from cloud.renderer import Observer
from cloud.store import Recording, StoreReader
from cloud.store.progress import Progress
from cloud.web.stills import tile_jpeg
from protocol.errors import SparsecamError

log = logging.getLogger(__name__)

WATCHED_FOR_S = 5.0
IDLE_POLL_S, UNWATCHED_POLL_S = 0.05, 0.25


@dataclass(frozen=True)
class Shown:
    serial: int
    recording: Recording
    frame: RestoredFrame

    @cached_property
    def jpeg(self) -> bytes:
        """Made once, and on a viewer's thread."""
        return tile_jpeg(self.frame.picture)


class LiveFrames(Observer):
    def __init__(self) -> None:
        self._asked_s: dict[str, float] = {}
        self._newest: dict[str, Shown] = {}
        self._lock = Lock()

    def watches(self, recording: Recording) -> bool:
        self._forget_unwatched()
        return recording.hello.camera in self._asked_s

    def frame_shown(self, recording: Recording, frame: RestoredFrame) -> None:
        with self._lock:
            if recording.hello.camera in self._asked_s:
                # It goes on rising after a restart, so an open page does too.
                serial = time.monotonic_ns() // 1000
                self._newest[recording.hello.camera] = Shown(serial, recording, frame)

    def newer(self, cameras: Iterable[str], after: int) -> list[Shown]:
        self._forget_unwatched()
        if after > time.monotonic_ns() // 1000:  # from before the machine restarted
            after = 0
        with self._lock:
            self._asked_s |= (asked := dict.fromkeys(cameras, time.monotonic()))
            found = (self._newest.get(camera) for camera in asked)
            return [shown for shown in found if shown and shown.serial > after]

    def _forget_unwatched(self) -> None:
        since_s = time.monotonic() - WATCHED_FOR_S
        with self._lock:
            for camera in [name for name, at_s in self._asked_s.items() if at_s < since_s]:
                del self._asked_s[camera]
                self._newest.pop(camera, None)

    def follow(self, folder: Path, stop: Event) -> None:
        """Stands in for a renderer, with the linear decoder and only while someone watches."""
        while not stop.wait(UNWATCHED_POLL_S):
            try:
                if self._asked_s:
                    with StoreReader(folder) as store:
                        self._follow_while_watched(store, stop)
            except (SparsecamError, sqlite3.Error, OSError) as error:  # other routes report it
                log.debug("no live view: %r", error)

    def _follow_while_watched(self, store: StoreReader, stop: Event) -> None:
        view, progress = LiveView(store, Decoder(), self.watches, self.frame_shown), Progress(store)
        while self._asked_s and not stop.is_set():
            if not view.turn(progress.unended(self._asked_s.copy()), stop):
                stop.wait(IDLE_POLL_S)
                self._forget_unwatched()
