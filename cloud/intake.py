"""The cloud's side of delivery: checks messages, stores them, and says what to answer."""

from __future__ import annotations

import logging
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass, replace

from cloud.store import StoreWriter
from protocol.chunks import read_notes
from protocol.detections import Detections
from protocol.errors import ProtocolError, SparsecamError
from protocol.messages import (
    Ack,
    Chunk,
    End,
    Hello,
    Message,
    NeedHello,
    Numbered,
    Ping,
    Refusal,
    unpack,
)
from protocol.sensing import shipped_learned
from protocol.sensing.operators import operator_from_bytes

log = logging.getLogger(__name__)

Batch = dict[bytes, tuple[Hello, list[Numbered]]]


@dataclass(frozen=True)
class Arrival:
    data: bytes
    camera: str | None = None  # whose key it came under; None on a link without keys


class Intake:
    def __init__(self, store: StoreWriter) -> None:
        self._store = store
        self._shipped = shipped_learned()
        self._last_failure = ""

    def answer(self, arrivals: Sequence[Arrival]) -> list[Message | None]:
        """An answer for each arrival, or None if it could not be stored and should come again.

        Answers must go out in this order: an echoed ping vouches for those before it.
        """
        batch: Batch = {}
        answers = [self._check(arrival, batch) for arrival in arrivals]
        failed = {recording for recording, entry in batch.items() if not self._keep(*entry)}
        return [None if isinstance(a, Ack) and a.recording in failed else a for a in answers]

    def _check(self, arrival: Arrival, batch: Batch) -> Message:
        try:
            message = unpack(arrival.data)
            if isinstance(message, Ping):
                return message
            if not isinstance(message, Hello | Chunk | End):
                raise ProtocolError(f"an edge never sends {type(message).__name__}")
            recording = message.recording
            hello = batch[recording][0] if recording in batch else self._store.hello(recording)
            if isinstance(message, Hello):
                hello = self._greeting(message, hello)
            if hello is None:
                return NeedHello(recording)
            if arrival.camera not in (None, hello.camera):
                raise ProtocolError(f"the key of {arrival.camera!r} cannot write as another camera")
            if isinstance(message, Chunk):
                read_notes(message, hello, Detections())
        except SparsecamError as error:
            log.warning("refused a message: %s", error)
            return Refusal(str(error))
        batch.setdefault(recording, (hello, []))[1].append(message)
        return Ack(recording, message.number)

    def _greeting(self, hello: Hello, known: Hello | None) -> Hello | None:
        """The greeting with its operator filled in, if the cloud has that."""
        if known is not None:
            if replace(hello, operator=known.operator) != known:
                raise ProtocolError("another recording already has this id")
            return known
        data = hello.operator or self._store.operator(hello.operator_digest)
        if data is None and hello.operator_digest != self._shipped.digest:
            return None
        operator = self._shipped if data is None else operator_from_bytes(data)
        if operator.digest != hello.operator_digest:
            raise ProtocolError("malformed Hello: the operator does not match its digest")
        hello.schedule.check(operator)
        return replace(hello, operator=operator.to_bytes())

    def _keep(self, hello: Hello, messages: list[Numbered]) -> bool:
        try:
            self._store.add(hello, messages)
        except (OSError, sqlite3.Error) as error:
            cause = str(getattr(error, "strerror", None) or error)
            if cause != self._last_failure:
                log.error("cannot write to the store, so edges keep their chunks: %s", cause)
            self._last_failure = cause
            return False
        self._last_failure = ""
        return True
