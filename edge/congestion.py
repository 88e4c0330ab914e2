"""Tells from acknowledgements how much the link carries. It reads no clock."""

from __future__ import annotations

import math
import threading
from collections import deque

QUEUED_S = 0.35  # past the quickest round trip; more means that the link is not keeping up
DRAIN_S = 1.0  # a queue this much longer is drained as fast as quality allows
MEASURE_S = 1.5
LOWEST_SHARE = 0.25  # of what the link carries
GROWTH_PER_S = 1.3


class Congestion:
    """The encoder's thread reports chunks and asks for the rate; the link's reports the rest."""

    def __init__(self) -> None:
        self.connected = False
        self.longest_wait_s = 0.0  # from the spool to the acknowledgement
        self._allowed = math.inf
        self._lock = threading.Lock()
        self._waiting: dict[int, tuple[float, int]] = {}  # by chunk number: since when, and bits
        self._delivered: deque[tuple[float, float, int]] = deque()  # from, until, bits
        self._quickest_s = math.inf
        self._asked_at_s: float | None = None

    def spooled(self, number: int, bits: int, now_s: float) -> None:
        with self._lock:
            self._waiting[number] = (now_s, bits)

    def acknowledged(self, number: int, now_s: float) -> None:
        with self._lock:
            if (entry := self._waiting.pop(number, None)) is None:
                return
            since_s, bits = entry
            self._quickest_s = min(self._quickest_s, now_s - since_s)
            self.longest_wait_s = max(self.longest_wait_s, now_s - since_s)
            # It cannot have taken the link for longer than since the one before it left.
            began_s = max(since_s, self._delivered[-1][1]) if self._delivered else since_s
            self._delivered.append((began_s, now_s, bits))
            while now_s - self._delivered[0][1] > MEASURE_S:
                self._delivered.popleft()

    def allowed(self, wanted: float, now_s: float) -> float:
        """Bits a second. An outage changes nothing, as no lower quality would end it."""
        with self._lock:
            passed_s, self._asked_at_s = now_s - (self._asked_at_s or now_s), now_s
            if not self.connected:
                return min(wanted, self._allowed)
            oldest_s, oldest_bits = next(iter(self._waiting.values()), (now_s, 0))
            queued_s = now_s - oldest_s - min(self._quickest_s, 1.0) - QUEUED_S
            if queued_s <= 0:
                self._allowed = min(wanted, self._allowed * GROWTH_PER_S**passed_s)
                return self._allowed
            busy_s = sum(until - began for began, until, _ in self._delivered)
            carried = sum(bits for _, _, bits in self._delivered) / busy_s if busy_s else math.inf
            # The oldest chunk is still on its way, which bounds the rate from above.
            silent_s = now_s - max(oldest_s, self._delivered[-1][1] if self._delivered else 0)
            carried = min(carried, oldest_bits / max(silent_s - min(self._quickest_s, 1.0), 1e-3))
            backlog_s = sum(bits for _, bits in self._waiting.values()) / carried
            share = max(LOWEST_SHARE, 1 - (backlog_s - min(self._quickest_s, 1.0)) / (2 * DRAIN_S))
            self._allowed = min(wanted, max(carried * min(share, 0.9), wanted / 100))
            return self._allowed
