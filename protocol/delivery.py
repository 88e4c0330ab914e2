"""The edge's side of delivery. It reads no clock and touches no socket.

A connection delivers in order or breaks, so nothing is resent on a timer, which would flood a slow
link. When an answer is late, the sender pings. The echo comes after every answer to what went
before, so whatever is still unanswered then was lost, and only that is sent again.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Protocol

from protocol.errors import ProtocolError, SparsecamError
from protocol.messages import Ack, End, Hello, Message, NeedHello, Ping, Refusal, pack

WINDOW_BYTES = 1 << 20
WINDOW_MESSAGES = 256  # so a chunk this far past a gap proves that the gap will never be filled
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

    def chunk_numbers(self, recording: bytes, limit: int) -> list[int]:
        """The lowest numbers that are still here."""

    def chunk(self, recording: bytes, number: int) -> bytes: ...

    def acknowledge(self, recording: bytes, number: int) -> None:
        """Drops that chunk or, for the number of its `End`, the recording."""


@dataclass(frozen=True)
class _InFlight:
    size: int
    pings_before: int


def first_greeting(hello: Hello) -> Hello:
    """Leaves out a large operator, which the cloud most likely has."""
    small = len(hello.operator or b"") <= _SMALL_OPERATOR_BYTES
    return hello if small else replace(hello, operator=None)


class Sender:
    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        self._in_flight: dict[tuple[bytes, int], _InFlight] = {}
        self._greeted: set[bytes] = set()
        self._wants_operator: set[bytes] = set()
        self._pings = 0
        self._quiet_since_s = 0.0

    def due(self, now_s: float) -> list[bytes]:
        """The messages to send now. It does no harm if some of them are lost."""
        if not self._in_flight:
            self._quiet_since_s = now_s
        messages = []
        room = WINDOW_BYTES - sum(flight.size for flight in self._in_flight.values())
        unsent = self._unsent()
        while room > 0 and (item := next(unsent, None)):
            recording, number, data = item
            self._in_flight[recording, number] = _InFlight(len(data), self._pings)
            messages.append(data)
            room -= len(data)
        if now_s - self._quiet_since_s >= PING_AFTER_S:
            self._pings += 1
            self._quiet_since_s = now_s
            messages.append(pack(Ping(self._pings)))
        return messages

    def _unsent(self) -> Iterator[tuple[bytes, int, bytes]]:
        for pending in self._outbox.recordings():
            hello, recording = pending.hello, pending.hello.recording
            if recording not in self._greeted:
                if (recording, hello.number) not in self._in_flight:
                    whole = recording in self._wants_operator
                    yield recording, hello.number, pack(hello if whole else first_greeting(hello))
                continue
            numbers = self._outbox.chunk_numbers(recording, WINDOW_MESSAGES)
            for number in numbers:
                in_window = number < numbers[0] + WINDOW_MESSAGES
                if in_window and (recording, number) not in self._in_flight:
                    yield recording, number, self._outbox.chunk(recording, number)
            end = pending.end
            if not numbers and end and (recording, end.number) not in self._in_flight:
                yield recording, end.number, pack(end)

    def receive(self, message: Message, now_s: float) -> None:
        match message:
            case Ack(recording, number):
                # Later messages being answered is no comfort while an earlier one is not.
                if next(iter(self._in_flight), None) == (recording, number):
                    self._quiet_since_s = now_s
                # An answer to something that is not in flight proves nothing about the spool.
                if self._in_flight.pop((recording, number), None) is not None:
                    if number == Hello.number:
                        self._greeted.add(recording)
                    else:
                        self._outbox.acknowledge(recording, number)
            case NeedHello(recording):
                self._greeted.discard(recording)
                if recording not in self._wants_operator:
                    self._wants_operator.add(recording)
                    self._in_flight.pop((recording, Hello.number), None)
            case Ping(count):
                self._in_flight = {
                    key: flight
                    for key, flight in self._in_flight.items()
                    if flight.pings_before >= count
                }
            case Refusal(reason):
                raise SparsecamError(f"the cloud refused a message: {reason!r}")
            case _:
                raise ProtocolError(f"a cloud never sends {type(message).__name__}")
