"""Brings the index level with the files, which rebuilds a lost one."""

from __future__ import annotations

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from cloud.store import index, segments, videos
from protocol.chunks import read_notes
from protocol.detections import Detections
from protocol.errors import SparsecamError
from protocol.messages import Chunk, Hello, Stored, unpack, unpack_as
from protocol.sensing.operators import operator_from_bytes

log = logging.getLogger(__name__)


def stored_hello(db: sqlite3.Connection, recording: bytes) -> Hello | None:
    row = db.execute("SELECT hello FROM recordings WHERE token = ?", (recording,)).fetchone()
    return unpack_as(Hello, row[0]) if row else None


def catch_up(db: sqlite3.Connection, store: Path) -> None:
    indexed = dict(db.execute("SELECT serial, bytes FROM segments"))
    behind = [
        serial
        for serial in segments.serials(store)
        if segments.segment_path(store, serial).stat().st_size > indexed.get(serial, 0)
    ]
    if behind:
        log.info("indexing %d segments", len(behind))
    # A segment whose greeting is damaged can borrow that of a later one.
    for serial in [serial for serial in behind if not _index(db, store, serial)]:
        _index(db, store, serial)
    videos.adopt_unlisted(db, store)


def _index(db: sqlite3.Connection, store: Path, serial: int) -> bool:
    """Returns whether the greeting of each message was known."""
    path, hello, whole = segments.segment_path(store, serial), None, True
    segments.sync(path)  # what is indexed gets acknowledged, and a killed cloud may not have synced
    with db:
        for place, message in _messages(store, serial):
            if hello is None or hello.recording != message.recording:
                hello = stored_hello(db, message.recording)
            with suppress(SparsecamError):
                if hello is None and isinstance(message, Hello):
                    message.schedule.check(operator_from_bytes(message.operator or b""))
                    hello = message
                if hello is not None:
                    if isinstance(message, Chunk):
                        read_notes(message, hello, Detections())
                    index.add(db, hello, message, place)
            whole &= hello is not None
        db.execute("UPDATE segments SET bytes = ? WHERE serial = ?", (path.stat().st_size, serial))
    return whole


def _messages(store: Path, serial: int) -> Iterator[tuple[segments.Place, Stored]]:
    for place, data in segments.scan(store, serial):
        with suppress(SparsecamError):
            if isinstance(message := unpack(data), Stored):
                yield place, message
