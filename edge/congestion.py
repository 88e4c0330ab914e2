"""Keeps a camera live on a slow link: which chunks go first, and at what rate. No clock."""

from __future__ import annotations

import math
import threading
from dataclasses import dataclass

from protocol.meter import LinkMeter

QUEUED_S = 0.35  # past the quickest round trip; more means that the link is not keeping up
STALE_S = 0.6  # likewise; a chunk that has waited this long gives way to a later key frame
DRAIN_S = 2.0  # the front's queue is worked off in about this long
KEY_AT_MOST_EVERY_S = 1.5
MAX_WATCHED = 2048  # chunks; the oldest say all there is to know about a long backlog
LOWEST_SHARE, HIGHEST_SHARE = 0.25, 0.85  # of what a congested link carries
# The rate grows again, at first gently, as it is then close to what the link carries.
GROWTH_PER_S_SQUARED = 0.02
MAX_GROWTH_PER_S = 0.4


@dataclass(frozen=True)
class _Waiting:
    since_s: float
    bits: int
    is_key: bool


class Congestion:
    """The encoder's thread reports chunks and asks what to do; the link's reports the rest.

    The chunks from number `front` on are those of the live view. Earlier ones are the backlog.
    """

    def __init__(self) -> None:
        self.meter = LinkMeter()
        self.connected = False
        self.front = 0
        self.longest_wait_s = 0.0  # from the spool to the acknowledgement
        self._lock = threading.Lock()
        self._spooled_s: dict[int, float] = {}
        self._front: dict[int, _Waiting] = {}
        self._allowed = math.inf
        self._reconnected = False
        self._asked_at_s = self._congested_at_s = self._last_wait_s = 0.0
        self._key_at_s = self._connected_at_s = -math.inf

    def spooled(self, number: int, bits: int, is_key: bool, now_s: float) -> None:
        with self._lock:
            if len(self._spooled_s) < MAX_WATCHED:
                self._spooled_s[number] = now_s
            self._front[number] = _Waiting(now_s, bits, is_key)
            self._advance(now_s)

    def acknowledged(self, number: int, now_s: float) -> None:
        with self._lock:
            waited_s = now_s - self._spooled_s.pop(number, now_s)
            self.longest_wait_s = max(self.longest_wait_s, waited_s)
            if waiting := self._front.pop(number, None):
                self._last_wait_s = now_s - waiting.since_s

    def set_connected(self, connected: bool, now_s: float) -> None:
        with self._lock:
            self._advance(now_s)
            if connected and not self.connected:
                self._reconnected, self._connected_at_s = True, now_s
            self.connected = connected

    def lag_s(self, now_s: float) -> float:
        with self._lock:
            return max(self._last_wait_s, self._late_s(now_s) + self.meter.round_trip_s)

    def wants_key(self, now_s: float, *, adapts: bool) -> bool:
        """Whether a key frame now would bring the view up to date sooner than its queue.

        Unless the rate `adapts`, more key frames would only make a slow link's lot worse.
        """
        with self._lock:
            reconnected, self._reconnected = self._reconnected, False
            if not self.connected or self._late_s(now_s) < QUEUED_S:
                return False
            behind_first = sum(waiting.bits for waiting in list(self._front.values())[1:])
            wanted = reconnected or (
                adapts
                and behind_first / self.meter.bits_per_s(now_s) > 2 * STALE_S
                and now_s - self._key_at_s > KEY_AT_MOST_EVERY_S
            )
            if wanted:
                self._key_at_s = now_s
            return wanted

    def allowed(self, wanted: float, now_s: float) -> float:
        """Bits a second. An outage changes nothing, as no lower quality would end it."""
        with self._lock:
            before_s, self._asked_at_s = self._asked_at_s, now_s
            carried = self.meter.bits_per_s(now_s)
            if not self.connected:
                pass
            elif min(self._late_s(now_s), now_s - self._connected_at_s - STALE_S) > QUEUED_S:
                queued_s = sum(waiting.bits for waiting in self._front.values()) / carried
                share = 1 - (queued_s - self.meter.round_trip_s) / DRAIN_S
                self._allowed = carried * min(max(share, LOWEST_SHARE), HIGHEST_SHARE)
                self._congested_at_s = now_s
            elif self._congested_at_s == before_s > 0:  # just cleared, so the link's rate is known
                self._allowed = carried * HIGHEST_SHARE
            else:
                growth = min(
                    GROWTH_PER_S_SQUARED * (now_s - self._congested_at_s), MAX_GROWTH_PER_S
                )
                self._allowed *= 1 + growth * min(now_s - before_s, 1)
            self._allowed = min(max(self._allowed, wanted / 100), wanted)
            return self._allowed

    def _advance(self, now_s: float) -> None:
        if self._late_s(now_s) > STALE_S or len(self._front) > MAX_WATCHED:
            keys = (number for number, waiting in self._front.items() if waiting.is_key)
            self.front = max(keys, default=self.front)
            self._front = {n: waiting for n, waiting in self._front.items() if n >= self.front}

    def _late_s(self, now_s: float) -> float:
        oldest = next(iter(self._front.values()), None)
        return (now_s - oldest.since_s if oldest else 0) - self.meter.round_trip_s
