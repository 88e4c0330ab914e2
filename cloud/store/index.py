"""How a stored message enters the index."""

from __future__ import annotations

import sqlite3
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from cloud.store.clocks import Clock, start_of
from cloud.store.schema import SCORE_BANDS
from cloud.store.segments import Place
from protocol.chunks import read_notes
from protocol.detections import Detections
from protocol.messages import Bookmark, Chunk, End, Hello, Loss, Numbered, Stored, pack, unpack_as


def holds(db: sqlite3.Connection, message: Numbered) -> bool:
    sql = "SELECT 1 FROM recordings WHERE token = ?"
    if isinstance(message, Chunk | Loss):
        table = "chunks" if isinstance(message, Chunk) else "losses"
        sql += f" AND EXISTS (SELECT 1 FROM {table} WHERE recording = id AND number = ?)"
        return db.execute(sql, (message.recording, message.number)).fetchone() is not None
    sql += " AND frames NOT NULL" * isinstance(message, End)
    return db.execute(sql, (message.recording,)).fetchone() is not None


def named(db: sqlite3.Connection, table: str, name: str) -> int:
    """The id of a camera or a label, which is added if it is new."""
    if row := db.execute(f"SELECT id FROM {table} WHERE name = ?", (name,)).fetchone():
        return int(row[0])
    return db.execute(f"INSERT INTO {table} (name) VALUES (?)", (name,)).lastrowid or 0


def add(db: sqlite3.Connection, hello: Hello, placed: Sequence[tuple[Place, Stored]]) -> None:
    """Indexes one segment's messages of the recording that `hello` opens. Repeats do no harm."""
    last = placed[-1][0]
    recording = _recording(db, hello, placed[0][0].arrived_us)
    db.execute(
        "INSERT INTO segments VALUES (?, ?, ?, ?, NULL) ON CONFLICT (serial) "
        "DO UPDATE SET bytes = excluded.bytes, arrived_us = excluded.arrived_us",
        (last.segment, recording, last.end, last.arrived_us),
    )
    reached = max([_add(db, recording, hello, *each) for each in placed])
    sql = "UPDATE recordings SET reached = max(reached, ?), arrived_us = ? WHERE id = ?"
    db.execute(sql, (reached, last.arrived_us, recording))


def _add(
    db: sqlite3.Connection, recording: int, hello: Hello, place: Place, message: Stored
) -> int:
    """Returns the frame that the message shows the recording to have reached."""
    reached = 0
    match message:
        case Chunk():
            _add_chunk(db, recording, hello, message, place)
            reached = message.end_frame
        case Loss(_, number, first, reached, reason):
            sql = "INSERT OR IGNORE INTO losses VALUES (?, ?, ?, ?, ?, ?)"
            db.execute(sql, (recording, number, first, reached, reason, place.segment))
        case End(_, _, frames, cut_short, clock_stepped):
            sql = "UPDATE recordings SET frames = ?, cut_short = ? WHERE id = ? AND frames IS NULL"
            if db.execute(sql, (frames, cut_short, recording)).rowcount and clock_stepped:
                sql = "UPDATE recordings SET clock = ? WHERE id = ? AND clock = ?"
                db.execute(sql, (Clock.doubtful.value, recording, Clock.unchecked.value))
        case Bookmark(_, reached, measured_us):
            db.execute(
                "UPDATE segments SET reached_before = ? "
                "WHERE serial = ? AND reached_before IS NULL",
                (reached, place.segment),
            )
            if measured_us is not None:
                _set_start(db, recording, hello, measured_us)
    return reached


def greeting(db: sqlite3.Connection, stored: bytes) -> Hello:
    """From a recording's `hello` column, which leaves the operator to its own table."""
    hello = unpack_as(Hello, stored)
    data = operator(db, hello.operator_digest)
    return replace(hello, labels=_shared(hello.labels), operator=_shared(data))


@lru_cache(maxsize=32)
def _shared(value: Any) -> Any:
    """An equal value from before, so that thousands of recordings hold one copy."""
    return value


def operator(db: sqlite3.Connection, digest: bytes) -> bytes | None:
    row = db.execute("SELECT operator FROM operators WHERE digest = ?", (digest,)).fetchone()
    return row and row[0]


def _recording(db: sqlite3.Connection, hello: Hello, arrived_us: int) -> int:
    row = db.execute("SELECT id FROM recordings WHERE token = ?", (hello.recording,)).fetchone()
    if row:
        return int(row[0])
    sql = "INSERT OR IGNORE INTO operators VALUES (?, ?)"
    db.execute(sql, (hello.operator_digest, hello.operator))
    camera = named(db, "cameras", hello.camera)
    started_us, clock = start_of(hello.started_us, None, arrived_us)
    stored = pack(replace(hello, operator=None))  # the row is written again for each chunk
    added = db.execute(
        "INSERT INTO recordings (token, camera, hello, started_us, clock, arrived_us) "
        "VALUES (?, ?, ?, ?, ?, ?)",
        (hello.recording, camera, stored, started_us, clock.value, arrived_us),
    )
    return int(added.lastrowid or 0)


def _set_start(db: sqlite3.Connection, recording: int, hello: Hello, measured_us: int) -> None:
    started_us, clock = start_of(hello.started_us, measured_us, measured_us)
    sql = "SELECT started_us FROM recordings WHERE id = ?"
    if shift_us := started_us - db.execute(sql, (recording,)).fetchone()[0]:
        sql = "UPDATE detections SET at_us = at_us + ? WHERE recording = ?"
        db.execute(sql, (shift_us, recording))
    sql = "UPDATE recordings SET started_us = ?, clock = ?, measured_us = ? WHERE id = ?"
    db.execute(sql, (started_us, clock.value, measured_us, recording))


def _add_chunk(
    db: sqlite3.Connection, recording: int, hello: Hello, chunk: Chunk, place: Place
) -> None:
    frames = read_notes(chunk, hello, Detections())
    added = db.execute(
        "INSERT OR IGNORE INTO chunks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 1)",
        (
            *(recording, chunk.number, chunk.format is not None),
            *(chunk.first_frame, chunk.end_frame, len(frames)),
            *(frames[0].time_us, frames[-1].time_us, chunk.after_outage),
            *(place.segment, place.offset, chunk.after_outage or any(chunk.missed)),
        ),
    )
    detected = [notes for notes in frames if notes.detections and not notes.detections.held]
    if not (added.rowcount and detected):
        return
    sql = "SELECT camera, started_us FROM recordings WHERE id = ?"
    camera, started_us = db.execute(sql, (recording,)).fetchone()
    names = {label for notes in detected for label in notes.detections.labels}
    labels = {name: named(db, "labels", name) for name in sorted(names)}
    rows = [
        (
            *(recording, notes.index, rank),
            *(camera, labels[found["label"]], int(found["score"] * SCORE_BANDS)),
            *(started_us + notes.time_us, found["score"], *found["box"]),
        )
        for notes in detected
        for rank, found in enumerate(notes.detections.as_json())
    ]
    db.executemany(f"INSERT OR IGNORE INTO detections VALUES ({', '.join('?' * 12)})", rows)
    db.executemany("INSERT OR IGNORE INTO sightings VALUES (?, ?, ?)", {row[3:6] for row in rows})
