"""Follows a store, and reconstructs its recordings in turns as their chunks arrive."""

from __future__ import annotations

import time
from collections.abc import Generator
from dataclasses import dataclass
from enum import Enum
from threading import Event

from cloud.decoders import Decoder
from cloud.playback import Playback
from cloud.reconstruction import RestoredFrame
from cloud.store import Recording, StoreReader
from cloud.store.videos import VideoIndex

IDLE_POLL_S = 0.02
SILENT_AFTER_S = 10.0


class Lull(Enum):
    silent = "no frames have come for a while, but more may"
    finished = "no more frames will come"


@dataclass
class _Followed:
    recording: Recording
    playback: Playback
    active_at_s: float | None = None


def follow(
    store: StoreReader, decoder: Decoder, stop: Event
) -> Generator[tuple[Recording, RestoredFrame | Lull], None, None]:
    """Yields each frame that is in no video yet, a chunk from each recording at a time."""
    videos = VideoIndex(store)
    followed: dict[int, _Followed] = {}
    finished: set[int] = set()  # the index hears of these a little later
    while not stop.is_set():
        unrendered = set(videos.unrendered())
        finished &= unrendered
        for number in sorted(unrendered - finished - followed.keys()):
            recording = store.recording(number)
            playback = Playback(
                store, recording, decoder, first_frame=videos.frames_done(recording)
            )
            followed[number] = _Followed(recording, playback)

        idle = True
        for number, entry in list(followed.items()):
            if entry.playback.is_ready():
                for frame in entry.playback.advance():
                    yield entry.recording, frame
                    if stop.is_set():
                        return
                idle, entry.active_at_s = False, time.monotonic()
            elif entry.active_at_s and time.monotonic() - entry.active_at_s > SILENT_AFTER_S:
                entry.active_at_s = None
                yield entry.recording, Lull.silent
            if entry.playback.finished:
                del followed[number]
                finished.add(number)
                yield entry.recording, Lull.finished
        if idle:
            stop.wait(IDLE_POLL_S)
