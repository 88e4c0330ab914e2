"""Brings the index level with the files, which rebuilds a lost one."""

from __future__ import annotations

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from cloud.store import index, segments, videos
from protocol.errors import SparsecamError
from protocol.messages import Chunk, Hello, Stored, check_objects, unpack
from protocol.sensing.operators import operator_from_bytes

log = logging.getLogger(__name__)


def stored_hello(db: sqlite3.Connection, recording: bytes) -> Hello | None:
    row = db.execute("SELECT hello FROM recordings WHERE token = ?", (recording,)).fetchone()
    return index.greeting(db, row[0]) if row else None


def catch_up(db: sqlite3.Connection, store: Path) -> int:
    """Returns the highest serial that has been used."""
    behind, (last,) = [], db.execute("SELECT coalesce(max(serial), 0) FROM segments").fetchone()
    with db:
        db.execute("BEGIN")  # one lock for all the look-ups
        for serial, size in segments.sizes(store):
            last = max(last, serial)
            indexed = db.execute(
                "SELECT bytes FROM segments WHERE serial = ?", (serial,)
            ).fetchone()
            if size > (indexed[0] if indexed else 0):
                behind.append(serial)
    if behind:
        log.info("indexing %d segments", len(behind))
    db.execute("PRAGMA synchronous = NORMAL")  # what a power cut undoes here is done again
    # A segment whose greeting is damaged can borrow that of a later one.
    for serial in [serial for serial in sorted(behind) if not _index(db, store, serial)]:
        _index(db, store, serial)
    videos.adopt_unlisted(db, store)
    db.execute("PRAGMA synchronous = FULL")
    return int(last)


def _index(db: sqlite3.Connection, store: Path, serial: int) -> bool:
    """Returns whether the greeting of each message was known."""
    path, whole = segments.segment_path(store, serial), True
    segments.sync(path)  # what is indexed gets acknowledged, and a killed cloud may not have synced
    with db:
        for recording, messages in groupby(_messages(store, serial), lambda m: m[1].recording):
            hello, placed = stored_hello(db, recording), []
            for place, message in messages:
                with suppress(SparsecamError):
                    if hello is None and isinstance(message, Hello):
                        message.schedule.check(operator_from_bytes(message.operator or b""))
                        hello = message
                    if hello is not None:
                        if isinstance(message, Chunk):
                            check_objects(message, hello.labels)
                        placed.append((place, message))
                whole &= hello is not None
            if hello and placed:
                index.add(db, hello, placed)
        db.execute("UPDATE segments SET bytes = ? WHERE serial = ?", (path.stat().st_size, serial))
    return whole


def _messages(store: Path, serial: int) -> Iterator[tuple[segments.Place, Stored]]:
    for place, data in segments.scan(store, serial):
        with suppress(SparsecamError):
            if isinstance(message := unpack(data), Stored):
                yield place, message
