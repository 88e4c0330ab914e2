"""Tells from acknowledgements how much a link carries and how long its queue is. No clock."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Hashable

MEASURE_S = 0.7
LONGEST_ROUND_TRIP_S = 1.0  # assumed, until a quicker one has been seen
FIRST_BITS_PER_S = 256e3  # assumed, until something has been measured
_BLUR_S = 0.01  # no timing is finer, so a small message cannot prove a fast link


class LinkMeter:
    """Any thread may call."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.reset()

    def reset(self) -> None:
        with self._lock:
            self.round_trip_s = LONGEST_ROUND_TRIP_S
            self._travelling: dict[Hashable, tuple[float, int]] = {}  # since when, and bits
            self._delivered: deque[tuple[float, float, int]] = deque()  # when, time taken, bits
            self._busy_s, self._bits = _BLUR_S, 0
            self._answered_s = 0.0

    def sent(self, message: Hashable, bits: int, now_s: float) -> None:
        with self._lock:
            self._travelling[message] = (now_s, bits)

    def lost(self, message: Hashable) -> None:
        with self._lock:
            self._travelling.pop(message, None)

    def answered(self, message: Hashable, now_s: float) -> None:
        with self._lock:
            if message not in self._travelling:
                return
            sent_s, bits = self._travelling.pop(message)
            self.round_trip_s = min(self.round_trip_s, now_s - sent_s)
            taken_s, self._answered_s = now_s - self._due_s(sent_s), now_s
            self._delivered.append((now_s, taken_s, bits))
            self._busy_s, self._bits = self._busy_s + taken_s, self._bits + bits
            while now_s - self._delivered[0][0] > MEASURE_S:
                _, taken_s, bits = self._delivered.popleft()
                self._busy_s, self._bits = self._busy_s - taken_s, self._bits - bits

    def bits_per_s(self, now_s: float) -> float:
        with self._lock:
            return self._rate(now_s)

    def queued_s(self, now_s: float) -> float:
        """How long a message sent now would wait behind those before it."""
        with self._lock:
            rate, free_s = self._rate(now_s), self._answered_s - self.round_trip_s
            for sent_s, bits in self._travelling.values():
                free_s = max(free_s, sent_s) + bits / rate
            return free_s - now_s if self._travelling else 0

    def _due_s(self, sent_s: float) -> float:
        """When an answer would come if its message took no time on the link."""
        return max(sent_s + self.round_trip_s, self._answered_s)

    def _rate(self, now_s: float) -> float:
        rate = self._bits / self._busy_s if self._bits else FIRST_BITS_PER_S
        if self._busy_s < 2 * _BLUR_S:  # the link has hardly been tried
            rate = max(rate, FIRST_BITS_PER_S)
        sent_s, bits = next(iter(self._travelling.values()), (now_s, 0))
        overdue_s = now_s - self._due_s(sent_s)
        return min(rate, bits / overdue_s) if overdue_s > 5 * _BLUR_S else rate
