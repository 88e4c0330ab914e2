"""Keeps the live view on a camera's newest frames while its video is behind.

A video is written in order, so it waits for a backlog and lags behind a slow decoder. A second pass
then starts at the newest key frame, and ends when the video has caught up.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from threading import Event

from cloud.decoders import Decoder
from cloud.playback import Playback, frame_by_frame
from cloud.reconstruction import RestoredFrame
from cloud.store import Recording, StoreReader
from cloud.store.progress import Unrendered
from cloud.store.writer import now_us

log = logging.getLogger(__name__)

BEHIND_US = 700_000  # of the newest stored frame; a view further back jumps to a later key frame
LIVE_FOR_US = 10_000_000  # after its last arrival


@dataclass
class _View:
    recording: Recording
    shown: int = -1
    shown_us: int = 0
    ahead: Iterator[RestoredFrame | None] | None = None
    ahead_from: int = -1


class LiveView:
    def __init__(
        self,
        store: StoreReader,
        decoder: Decoder,
        watches: Callable[[Recording], bool],
        show: Callable[[Recording, RestoredFrame], None],
    ) -> None:
        self._store, self._decoder, self._watches, self._show = store, decoder, watches, show
        self._views: dict[int, _View] = {}

    def offer(self, recording: Recording, frame: RestoredFrame) -> None:
        """Takes a frame of the video's own pass."""
        view = self._views.get(recording.id)
        if view and frame.notes.index >= max(view.shown, view.ahead_from):
            view.ahead = None
            self._show_if_newer(view, frame)

    def turn(self, unrendered: dict[int, Unrendered], stop: Event) -> bool:
        """Shows a frame of each camera whose video is behind. Returns whether there was any."""
        since_us = now_us() - LIVE_FOR_US
        newest = {
            facts.camera: number
            for number, facts in unrendered.items()
            if facts.paced and not facts.ended and facts.arrived_us > since_us
        }
        self._views = {n: self._views[n] for n in newest.values() if n in self._views}
        busy = False
        for number in newest.values():
            try:
                busy |= not stop.is_set() and self._step(number)
            except Exception as error:  # the video's own pass meets it too, and reports it
                log.debug("no live view of recording %d: %r", number, error)
        return busy

    def _step(self, number: int) -> bool:
        if number not in self._views:
            self._views[number] = _View(self._store.recording(number))
        view = self._views[number]
        recording = view.recording
        if not self._watches(recording):
            view.ahead, view.ahead_from = None, -1
            return False
        key = self._store.key_entry(recording)
        if (
            key
            and key.first_frame > max(view.shown + 1, view.ahead_from)
            and self._store.duration_us(recording) - view.shown_us
            > BEHIND_US + recording.hello.frame_interval_us
        ):
            playback = Playback(self._store, recording, self._decoder, first_frame=key.first_frame)
            view.ahead, view.ahead_from = frame_by_frame(playback), key.first_frame
        frame = next(view.ahead, None) if view.ahead else None
        if frame:
            self._show_if_newer(view, frame)
        return frame is not None

    def _show_if_newer(self, view: _View, frame: RestoredFrame) -> None:
        if frame.notes.index > view.shown:
            view.shown, view.shown_us = frame.notes.index, frame.notes.time_us
            self._show(view.recording, frame)
