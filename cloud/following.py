"""Follows a store, and reconstructs its recordings in turns as their chunks arrive."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator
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
FIRST_RETRY_S = 10.0
ENDED_AT_ONCE = 2  # each holds a decoder's memory; live recordings are all followed


class Lull(Enum):
    silent = "no frames have come for a while, but more may"
    finished = "no more frames will come"


@dataclass(eq=False)
class Attempt:
    """One pass over a recording. Either thread ends it by setting `failed`."""

    recording: Recording
    playback: Playback
    active_at_s: float | None = None
    failed: bool = False


Happening = RestoredFrame | Lull | Exception


class Follower:
    """A recording that fails is tried again ever more rarely, and never holds up the others."""

    def __init__(self, store: StoreReader, decoder: Decoder) -> None:
        self._store, self._decoder, self._videos = store, decoder, VideoIndex(store)
        self._attempts: dict[int, Attempt] = {}
        self._failures: Counter[int] = Counter()
        self._retry_at_s: dict[int, float] = {}

    def follow(self, stop: Event) -> Iterator[tuple[Attempt, Happening]]:
        """Yields each frame that is in no video yet, a chunk from each recording at a time."""
        while not stop.is_set():
            self._review()
            turn_began_s = time.monotonic()
            for attempt in self._attempts.values():
                for happening in self._turn(attempt):
                    yield attempt, happening
                    if stop.is_set():
                        return
            if all((a.active_at_s or 0) < turn_began_s for a in self._attempts.values()):
                stop.wait(IDLE_POLL_S)

    def _review(self) -> None:
        now_s, unrendered = time.monotonic(), self._videos.unrendered()
        for number, attempt in list(self._attempts.items()):
            if attempt.failed:
                self._retry_at_s[number] = now_s + FIRST_RETRY_S * 2 ** self._failures[number]
                self._failures[number] += 1
            if attempt.failed or number not in unrendered:
                del self._attempts[number]
        room = ENDED_AT_ONCE - sum(unrendered[number] for number in self._attempts)
        for number, ended in unrendered.items():
            due = number not in self._attempts and self._retry_at_s.get(number, 0) <= now_s
            if due and (room > 0 or not ended):
                room -= ended
                recording = self._store.recording(number)
                done = self._videos.frames_done(recording)
                playback = Playback(self._store, recording, self._decoder, first_frame=done)
                self._attempts[number] = Attempt(recording, playback)

    def _turn(self, attempt: Attempt) -> Iterator[Happening]:
        try:
            if attempt.playback.is_ready():
                yield from attempt.playback.advance()
                attempt.active_at_s = time.monotonic()
                if attempt.playback.finished:
                    yield Lull.finished
            elif attempt.active_at_s and time.monotonic() - attempt.active_at_s > SILENT_AFTER_S:
                attempt.active_at_s = None
                yield Lull.silent
        except Exception as error:
            attempt.failed = True
            yield error
