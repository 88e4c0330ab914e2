"""Follows a store, and reconstructs its recordings in turns as their chunks arrive."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from threading import Event

from cloud.live_view import LiveView
from cloud.playback import Wait
from cloud.player import Player
from cloud.reconstruction import RestoredFrame
from cloud.store import Recording, StoreReader
from cloud.store.progress import Progress, Unrendered
from protocol.errors import SparsecamError

IDLE_POLL_S = 0.02
SILENT_AFTER_S = 10.0
FIRST_RETRY_S, LAST_RETRY_S = 10.0, 600.0
# Each attempt holds a decoder's memory.
ENDED_AT_ONCE = 2
UNENDED_OF_A_CAMERA_AT_ONCE = 2
LIVE_TURNS = 4  # for each one of the videos, when there is no time for both


class Lull(Enum):
    silent = "no frames have come for a while, but more may"
    finished = "no more frames will come"


@dataclass(eq=False)
class Attempt:
    """One pass over a recording, in order. The renderer ends it by setting `closed` or `failed`."""

    recording: Recording
    frames: Iterator[RestoredFrame | Wait]
    active_at_s: float
    seen: Unrendered  # as the recording was before the pass last looked for more
    lulled: bool = False
    closed: bool = False  # the renderer has dealt with its lull
    failed: bool = False


Happening = RestoredFrame | Lull | Exception


class Follower:
    """A recording that fails is tried again ever more rarely, and never holds up the others."""

    def __init__(
        self, store: StoreReader, player: Player, view: LiveView, only: bytes | None
    ) -> None:
        self._store, self._player, self._progress = store, player, Progress(store)
        self._view, self._only = view, only
        self._attempts: dict[int, Attempt] = {}
        self._exhausted: dict[int, Unrendered] = {}
        self._failures: Counter[int] = Counter()
        self._retry_at_s: dict[int, float] = {}

    def follow(self, stop: Event) -> Iterator[tuple[Attempt, Happening]]:
        """Yields each frame that is in no video yet, one from each recording at a time."""
        while not stop.is_set():
            unrendered = self._unrendered()
            self._review(unrendered)
            busy = False
            for _ in range(LIVE_TURNS):
                if stop.is_set() or not self._view.turn(unrendered, stop):
                    break
                busy = True
            for number, attempt in self._attempts.items():
                if stop.is_set():
                    return
                if not attempt.lulled and number in unrendered:
                    attempt.seen = unrendered[number]
                    if happening := self._turn(attempt):
                        busy = True
                        yield attempt, happening
            if not busy:
                stop.wait(IDLE_POLL_S)

    def _unrendered(self) -> dict[int, Unrendered]:
        if self._only:
            return self._progress.unrendered_with(self._only)
        put_off = (n for n, at_s in self._retry_at_s.items() if at_s > time.monotonic())
        return self._progress.unrendered(self._attempts, put_off)

    def _review(self, unrendered: dict[int, Unrendered]) -> None:
        now_s = time.monotonic()
        for number, attempt in list(self._attempts.items()):
            if attempt.failed:
                wait_s = FIRST_RETRY_S * 2 ** min(self._failures[number], 16)
                self._retry_at_s[number] = now_s + min(wait_s, LAST_RETRY_S)
                self._failures[number] += 1
            elif attempt.closed and not attempt.seen.ended:
                self._exhausted[number] = attempt.seen
            if attempt.failed or attempt.closed:
                del self._attempts[number]
            elif number not in unrendered:  # retention took it, and its video must be closed
                unrendered[number] = attempt.seen

        running = Counter(_kind(unrendered[number]) for number in self._attempts)
        for number, facts in unrendered.items():
            room = ENDED_AT_ONCE if facts.ended else UNENDED_OF_A_CAMERA_AT_ONCE
            if (
                number not in self._attempts
                and running[_kind(facts)] < room
                and self._retry_at_s.get(number, 0) <= now_s
                and self._exhausted.get(number) != facts
                and not self._progress.is_rendered(number)  # it may have closed just now
            ):
                self._exhausted.pop(number, None)
                with suppress(SparsecamError):  # retention took it just now
                    self._attempts[number] = self._attempt(number, facts)
                    running[_kind(facts)] += 1

    def _attempt(self, number: int, facts: Unrendered) -> Attempt:
        recording = self._store.recording(number)
        done = self._progress.frames_done(recording)
        return Attempt(
            recording, self._player.play(self._store, recording, done), time.monotonic(), facts
        )

    def _turn(self, attempt: Attempt) -> Happening | None:
        happening: Happening | None = None
        try:
            news = next(attempt.frames, Lull.finished)
            if news != Wait.for_chunks:
                attempt.active_at_s = time.monotonic()
            if isinstance(news, RestoredFrame):
                self._view.offer(attempt.recording, news)
            if not isinstance(news, Wait):
                happening = news
            elif time.monotonic() - attempt.active_at_s > SILENT_AFTER_S:
                happening = Lull.silent
        except Exception as error:
            happening = error
        attempt.lulled = isinstance(happening, Lull | Exception)
        return happening


def _kind(facts: Unrendered) -> int | None:
    return None if facts.ended else facts.camera
