"""The cloud's side of delivery: checks messages, stores them, and says what to answer."""

from __future__ import annotations

import logging
import sqlite3
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from cloud import allowances
from cloud.store import StoreWriter
from protocol.errors import ProtocolError, SparsecamError
from protocol.messages import (
    Ack,
    Chunk,
    Hello,
    Message,
    NeedHello,
    Numbered,
    Ping,
    Refusal,
    Status,
    check_objects,
    unpack,
)
from protocol.sensing import shipped_learned
from protocol.sensing.operators import operator_from_bytes

log = logging.getLogger(__name__)

MAX_CAMERAS = 4096
TOO_FAST = Refusal("this camera sends faster than the cloud's limit", passing=True)


@dataclass(frozen=True)
class Arrival:
    data: bytes
    camera: str | None = None  # whose key it came under; None on a link without keys
    peer: bytes = b""  # its connection
    revoked: bool = False

    @property
    def sender(self) -> str | bytes:
        return self.camera or self.peer


@dataclass
class _Batch:
    recordings: dict[bytes, tuple[Hello, list[Numbered]]] = field(default_factory=dict)
    statuses: dict[bytes, Status] = field(default_factory=dict)


class Intake:
    """`on_trouble` hears why the store cannot be written, and None once it can again."""

    def __init__(
        self, store: StoreWriter, on_trouble: Callable[[str | None], None] = lambda _: None
    ) -> None:
        self._store, self._on_trouble = store, on_trouble
        self._shipped = shipped_learned()
        self._allowances = allowances.Allowances()
        self._cameras = store.cameras()
        self._reporting: dict[str, deque[bytes]] = {}  # each camera's latest recordings
        self._conflicts: deque[set[bytes]] = deque(maxlen=MAX_CAMERAS)
        self._last_failure = ""

    def answer(self, arrivals: Sequence[Arrival], now_s: float) -> list[Message | None]:
        """An answer for each arrival, or None if it needs none or should come again.

        Answers must go out in this order: an echoed ping vouches for those before it.
        """
        batch = _Batch()
        answers = [self._admit(arrival, batch, now_s) for arrival in arrivals]
        stored = False
        with self._failures_logged():
            if batch.recordings:
                self._store.add_all(batch.recordings.values())
                self._last_failure, stored = "", True
                self._on_trouble(None)
            self._store.note(*batch.statuses.values())
        return [None if isinstance(a, Ack) and not stored else a for a in answers]

    def expire(self) -> bool:
        """Deletes one segment that is past the retention. Returns whether there was one."""
        with self._failures_logged():
            return self._store.expire()
        return False

    def _admit(self, arrival: Arrival, batch: _Batch, now_s: float) -> Message | None:
        sender = arrival.sender
        if not self._allowances.admits(sender, now_s):
            return TOO_FAST if self._allowances.should_tell(sender, now_s) else None
        self._allowances.charge(sender, 1 + len(arrival.data) / allowances.BYTES_PER_UNIT)
        try:
            with self._failures_logged():
                return self._check(arrival, batch)
        except SparsecamError as error:
            self._allowances.charge(sender, allowances.REFUSAL_UNITS)
            log.warning("refused a message: %s", error)
            return Refusal(str(error))
        return None

    def _check(self, arrival: Arrival, batch: _Batch) -> Message | None:
        if arrival.revoked:
            raise SparsecamError("this camera's key has been revoked")
        message = unpack(arrival.data)
        if isinstance(message, Ping):
            return message
        if not isinstance(message, Numbered | Status):
            raise ProtocolError(f"an edge never sends {type(message).__name__}")
        recording, entry = message.recording, batch.recordings.get(message.recording)
        hello = entry[0] if entry else self._store.hello(recording)
        for claim in (hello, message):
            if isinstance(claim, Hello | Status) and arrival.camera not in (None, claim.camera):
                raise ProtocolError(f"the key of {arrival.camera!r} cannot write as another camera")
        if isinstance(message, Status):
            self._take_status(message, hello, batch)
            self._allowances.charge(arrival.sender, allowances.STATUS_UNITS)
            return None
        if isinstance(message, Hello):
            self._allowances.charge(arrival.sender, 0 if hello else allowances.NEW_RECORDING_UNITS)
            hello = self._greeting(message, hello)
        if hello is None:
            return NeedHello(recording)
        if isinstance(message, Chunk):
            objects = check_objects(message, hello.labels)
            self._allowances.charge(arrival.sender, objects / allowances.OBJECTS_PER_UNIT)
        batch.recordings.setdefault(recording, (hello, []))[1].append(message)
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
        self._count_camera(hello.camera)
        return replace(hello, operator=operator.to_bytes())

    def _take_status(self, status: Status, hello: Hello | None, batch: _Batch) -> None:
        if hello and hello.camera != status.camera:
            raise ProtocolError("another recording already has this id")
        self._count_camera(status.camera)
        batch.statuses[status.recording] = status
        recent = self._reporting.setdefault(status.camera, deque(maxlen=4))
        if status.recording not in recent:
            recent.append(status.recording)
        elif len(pair := {status.recording, recent[-1]}) == 2 and pair not in self._conflicts:
            self._conflicts.append(pair)
            log.warning("two edges send as %r: each has a recording of its own", status.camera)

    def _count_camera(self, name: str) -> None:
        if name not in self._cameras and len(self._cameras) >= MAX_CAMERAS:
            raise SparsecamError(f"this store has {MAX_CAMERAS} cameras, which is its limit")
        self._cameras.add(name)

    @contextmanager
    def _failures_logged(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            cause = str(getattr(error, "strerror", None) or error)
            if cause != self._last_failure:
                log.error("cannot write to the store, so edges keep their chunks: %s", cause)
            self._last_failure = cause
            self._on_trouble(cause)
