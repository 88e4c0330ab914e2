"""The edge's side of delivery. It reads no clock and touches no socket.

A connection delivers in order or breaks, so nothing is resent on a timer, which would flood a slow
link. When an answer is late, the sender pings. The echo comes after every answer to what went
before, so whatever is still unanswered then was lost, and only that is sent again.
"""

from __future__ import annotations

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Protocol

from protocol.errors import ProtocolError, SparsecamError
from protocol.messages import Ack, End, Hello, Message, NeedHello, Ping, Refusal, pack
from protocol.meter import LinkMeter

log = logging.getLogger(__name__)

WINDOW_BYTES = 1 << 20
WINDOW_MESSAGES = 256
LIVE_QUEUE_S = 0.15
PING_AFTER_S = 1.0
_SMALL_OPERATOR_BYTES = 64  # cheaper to send at once than to be asked for


@dataclass(frozen=True)
class Pending:
    """A recording that the cloud has not acknowledged to its end."""

    hello: Hello
    end: End | None  # None while it is still being recorded


class Outbox(Protocol):
    """Where unacknowledged messages wait."""

    def recordings(self) -> list[Pending]: ...

    def numbers(self, recording: bytes, first: int, limit: int) -> list[int]:
        """The lowest numbers, from `first` on, of the chunks and losses that are still here."""

    def message(self, recording: bytes, number: int) -> bytes | None:
        """None if it has been given up meanwhile."""

    def acknowledge(self, recording: bytes, number: int) -> None:
        """Drops that message or, for the number of its `End`, the recording."""


@dataclass(frozen=True)
class Front:
    """Where the newest frames of a recording in real time begin. They go before all others."""

    recording: bytes
    number: int


@dataclass(frozen=True)
class _InFlight:
    size: int
    pings_before: int


def first_greeting(hello: Hello) -> Hello:
    """Leaves out a large operator, which the cloud most likely has."""
    small = len(hello.operator or b"") <= _SMALL_OPERATOR_BYTES
    return hello if small else replace(hello, operator=None)


class Sender:
    def __init__(self, outbox: Outbox, meter: LinkMeter | None = None) -> None:
        self.greeted: set[bytes] = set()
        self._outbox, self._meter = outbox, meter or LinkMeter()
        self._in_flight: dict[tuple[bytes, int], _InFlight] = {}
        self._wants_operator: set[bytes] = set()
        self._pings = 0
        self._times_link = False
        self._quiet_since_s = self._resume_at_s = 0.0

    def reconnected(self) -> None:
        """What was on the old connection is gone."""
        self._in_flight.clear()
        self._meter.reset()
        self._times_link = True

    def due(self, now_s: float, front: Front | None = None) -> list[bytes]:
        """The messages to send now. It does no harm if some of them are lost.

        What has been sent cannot be overtaken, so with a `front` the link's queue is kept short.
        """
        if not self._in_flight:
            self._quiet_since_s = now_s
        if now_s < self._resume_at_s:
            return []
        messages = []
        if self._times_link and front:  # only a small message shows the bare round trip
            messages.append(self._ping(now_s))
            self._meter.sent(Ping, 8 * len(messages[0]), now_s)
            self._times_link = False
        room = WINDOW_BYTES - sum(flight.size for flight in self._in_flight.values())
        unsent = self._unsent(front)
        while (
            room > 0
            and len(self._in_flight) < WINDOW_MESSAGES
            and (front is None or self._meter.queued_s(now_s) < LIVE_QUEUE_S)
            and (item := next(unsent, None))
        ):
            recording, number, data = item
            self._in_flight[recording, number] = _InFlight(len(data), self._pings)
            self._meter.sent((recording, number), 8 * len(data), now_s)
            messages.append(data)
            room -= len(data)
        if now_s - self._quiet_since_s >= PING_AFTER_S:
            messages.append(self._ping(now_s))
        return messages

    def _ping(self, now_s: float) -> bytes:
        self._pings += 1
        self._quiet_since_s = now_s
        return pack(Ping(self._pings))

    def _unsent(self, front: Front | None) -> Iterator[tuple[bytes, int, bytes]]:
        recordings = self._outbox.recordings()
        for pending in recordings:
            if front and pending.hello.recording == front.recording:
                yield from self._unsent_of(pending, front.number)
                if front.recording not in self.greeted:
                    return  # or the backlog would get in ahead
        for pending in recordings:
            yield from self._unsent_of(pending, 0)

    def _unsent_of(self, pending: Pending, first: int) -> Iterator[tuple[bytes, int, bytes]]:
        hello, recording, end = pending.hello, pending.hello.recording, pending.end
        if recording not in self.greeted:
            if (recording, hello.number) not in self._in_flight:
                whole = recording in self._wants_operator
                yield recording, hello.number, pack(hello if whole else first_greeting(hello))
            return
        numbers = self._outbox.numbers(recording, first, WINDOW_MESSAGES)
        for number in numbers:
            is_new = (recording, number) not in self._in_flight
            if is_new and (data := self._outbox.message(recording, number)):
                yield recording, number, data
        if end and not (first or numbers) and (recording, end.number) not in self._in_flight:
            yield recording, end.number, pack(end)

    def receive(self, message: Message, now_s: float) -> None:
        match message:
            case Ack(recording, number):
                # Later messages being answered is no comfort while an earlier one is not.
                if next(iter(self._in_flight), None) == (recording, number):
                    self._quiet_since_s = now_s
                # An answer to something that is not in flight proves nothing about the spool.
                if self._in_flight.pop((recording, number), None) is not None:
                    self._meter.answered((recording, number), now_s)
                    if number == Hello.number:
                        self.greeted.add(recording)
                    else:
                        self._outbox.acknowledge(recording, number)
            case NeedHello(recording):
                self.greeted.discard(recording)
                if recording not in self._wants_operator:
                    self._wants_operator.add(recording)
                    self._give_up((recording, Hello.number))
            case Ping(count):
                self._meter.answered(Ping, now_s)
                for key, flight in list(self._in_flight.items()):
                    if flight.pings_before < count:
                        self._give_up(key)
            case Refusal(reason, passing=True):
                if not self._resume_at_s:
                    log.info("sending more slowly: %r", reason)
                self._resume_at_s = now_s + PING_AFTER_S
            case Refusal(reason):
                raise SparsecamError(f"the cloud refused a message: {reason!r}")
            case _:
                raise ProtocolError(f"a cloud never sends {type(message).__name__}")

    def _give_up(self, key: tuple[bytes, int]) -> None:
        self._in_flight.pop(key, None)
        self._meter.lost(key)
