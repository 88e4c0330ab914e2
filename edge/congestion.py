"""Tells from acknowledgements how much the link carries. It reads no clock."""

from __future__ import annotations

import math
import threading
from collections import deque

QUEUED_S = 0.35  # past the quickest round trip; more means that the link is not keeping up
DRAIN_S = 2.0  # a backlog is worked off in about this long
MEASURE_S = 0.7
MAX_WATCHED = 2048  # chunks; the oldest say all there is to know about a long backlog
LOWEST_SHARE, HIGHEST_SHARE = 0.25, 0.85  # of what a congested link carries
LONGEST_ROUND_TRIP_S = 1.0  # assumed, until a quicker one has been seen
# The rate grows again, at first gently, as it is then close to what the link carries.
GROWTH_PER_S_SQUARED = 0.02
MAX_GROWTH_PER_S = 0.4


class Congestion:
    """The encoder's thread reports chunks and asks for the rate; the link's reports the rest."""

    def __init__(self) -> None:
        self.connected = False
        self.longest_wait_s = 0.0  # from the spool to the acknowledgement
        self._allowed = math.inf
        self._lock = threading.Lock()
        self._waiting: dict[int, tuple[float, int]] = {}  # by chunk number: since when, and bits
        self._delivered: deque[tuple[float, float, int]] = deque()  # from, until, bits
        self._quickest_s = LONGEST_ROUND_TRIP_S
        self._asked_at_s = self._congested_at_s = 0.0

    def spooled(self, number: int, bits: int, now_s: float) -> None:
        with self._lock:
            if len(self._waiting) < MAX_WATCHED:
                self._waiting[number] = (now_s, bits)

    def acknowledged(self, number: int, now_s: float) -> None:
        with self._lock:
            if (entry := self._waiting.pop(number, None)) is None:
                return
            since_s, bits = entry
            self._quickest_s = min(self._quickest_s, now_s - since_s)
            self.longest_wait_s = max(self.longest_wait_s, now_s - since_s)
            self._delivered.append((self._began_s(since_s), now_s, bits))
            while now_s - self._delivered[0][1] > MEASURE_S:
                self._delivered.popleft()

    def set_connected(self, connected: bool, now_s: float) -> None:
        with self._lock:
            if connected and not self.connected:  # the outage says nothing about the link's rate
                self._delivered = deque([(now_s, now_s, 0)])
            self.connected = connected

    def allowed(self, wanted: float, now_s: float) -> float:
        """Bits a second. An outage changes nothing, as no lower quality would end it."""
        with self._lock:
            before_s, self._asked_at_s = self._asked_at_s, now_s
            oldest_s, oldest_bits = next(iter(self._waiting.values()), (now_s, 0))
            if not self.connected:
                pass
            elif now_s - oldest_s > self._quickest_s + QUEUED_S:
                overdue_s = max(now_s - self._began_s(oldest_s), 1e-3)
                carried = min(self._recent_rate(), oldest_bits / overdue_s)
                backlog_s = sum(bits for _, bits in self._waiting.values()) / carried
                share = 1 - (backlog_s - self._quickest_s) / DRAIN_S
                self._allowed = carried * min(max(share, LOWEST_SHARE), HIGHEST_SHARE)
                self._congested_at_s = now_s
            elif self._congested_at_s == before_s:  # just cleared, so the link's rate is known
                self._allowed = self._recent_rate() * HIGHEST_SHARE
            else:
                growth = min(
                    GROWTH_PER_S_SQUARED * (now_s - self._congested_at_s), MAX_GROWTH_PER_S
                )
                self._allowed *= 1 + growth * min(now_s - before_s, 1)
            self._allowed = min(max(self._allowed, wanted / 100), wanted)
            return self._allowed

    def _began_s(self, spooled_s: float) -> float:
        """When a chunk's acknowledgement would come if it took no time on the link."""
        return max(spooled_s + self._quickest_s, self._delivered[-1][1] if self._delivered else 0)

    def _recent_rate(self) -> float:
        busy_s = sum(until - began for began, until, _ in self._delivered)
        return sum(bits for _, _, bits in self._delivered) / busy_s if busy_s > 0 else math.inf
