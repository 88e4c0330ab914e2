"""The SQLite index: its tables, and how a stored message enters them."""

from __future__ import annotations

import sqlite3
from pathlib import Path

from protocol.chunks import read_notes
from protocol.detections import Detections
from protocol.errors import SparsecamError
from protocol.messages import Chunk, End, Hello, Numbered, pack

FORMAT_VERSION = 1
FILE_NAME = "index.sqlite"

_SCHEMA = f"""
BEGIN;
CREATE TABLE recordings (
    id INTEGER PRIMARY KEY, token BLOB NOT NULL UNIQUE, camera TEXT NOT NULL,
    started_us INTEGER NOT NULL, hello BLOB NOT NULL,
    frames INTEGER, -- null until the recording has ended
    rendered INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX unrendered ON recordings (id) WHERE NOT rendered;
CREATE TABLE operators (digest BLOB PRIMARY KEY, operator BLOB NOT NULL);
CREATE TABLE segments (serial INTEGER PRIMARY KEY);
CREATE TABLE chunks (
    recording INTEGER NOT NULL, number INTEGER NOT NULL, is_key INTEGER NOT NULL,
    first_frame INTEGER NOT NULL, frames INTEGER NOT NULL,
    segment INTEGER NOT NULL, offset INTEGER NOT NULL, PRIMARY KEY (recording, number)
) WITHOUT ROWID;
CREATE TABLE detections (
    recording INTEGER NOT NULL, frame INTEGER NOT NULL, time_us INTEGER NOT NULL,
    label TEXT NOT NULL, score REAL NOT NULL,
    x1 REAL NOT NULL, y1 REAL NOT NULL, x2 REAL NOT NULL, y2 REAL NOT NULL
);
CREATE TABLE videos (
    recording INTEGER NOT NULL, first_frame INTEGER NOT NULL, end_frame INTEGER NOT NULL,
    name TEXT NOT NULL, PRIMARY KEY (recording, first_frame)
);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


def connect(store: Path, *, create: bool = False) -> sqlite3.Connection:
    path = store / FILE_NAME
    try:
        db = sqlite3.connect(path, timeout=10)
        db.execute("PRAGMA synchronous = FULL")
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if version == 0 and create:
            db.execute("PRAGMA journal_mode = WAL")
            db.executescript(_SCHEMA)
    except sqlite3.Error as error:
        raise SparsecamError(
            f"cannot open {path}: {error}. If it is damaged, move it away and it is rebuilt"
        ) from error
    if version > FORMAT_VERSION:
        db.close()
        raise SparsecamError(f"the store {store} is from a newer sparsecam: upgrade this one")
    return db


def holds(db: sqlite3.Connection, message: Numbered) -> bool:
    sql = "SELECT id, frames FROM recordings WHERE token = ?"
    row = db.execute(sql, (message.recording,)).fetchone()
    if row is None or isinstance(message, Hello):
        return row is not None
    if isinstance(message, End):
        return row[1] is not None
    sql = "SELECT 1 FROM chunks WHERE recording = ? AND number = ?"
    return db.execute(sql, (row[0], message.number)).fetchone() is not None


def add(db: sqlite3.Connection, hello: Hello, message: Numbered, segment: int, offset: int) -> None:
    """Indexes a message of the recording that `hello` opens, unless the index holds it already."""
    db.execute("INSERT OR IGNORE INTO segments VALUES (?)", (segment,))
    if holds(db, message):
        return
    if isinstance(message, Hello):
        sql = "INSERT OR IGNORE INTO operators VALUES (?, ?)"
        db.execute(sql, (hello.operator_digest, hello.operator))
        sql = "INSERT INTO recordings (token, camera, started_us, hello) VALUES (?, ?, ?, ?)"
        db.execute(sql, (hello.recording, hello.camera, hello.started_us, pack(hello)))
    elif isinstance(message, End):
        sql = "UPDATE recordings SET frames = ? WHERE token = ?"
        db.execute(sql, (message.frames, hello.recording))
    else:
        _add_chunk(db, hello, message, segment, offset)


def _add_chunk(
    db: sqlite3.Connection, hello: Hello, chunk: Chunk, segment: int, offset: int
) -> None:
    sql = "SELECT id FROM recordings WHERE token = ?"
    (recording,) = db.execute(sql, (hello.recording,)).fetchone()
    frames = (chunk.format is not None, chunk.first_frame, len(chunk.objects))
    sql = "INSERT INTO chunks VALUES (?, ?, ?, ?, ?, ?, ?)"
    db.execute(sql, (recording, chunk.number, *frames, segment, offset))
    db.executemany(
        "INSERT INTO detections VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (
            (recording, notes.index, notes.time_us, found["label"], found["score"], *found["box"])
            for notes in read_notes(chunk, hello, Detections())
            if not notes.detections.held
            for found in notes.detections.as_json()
        ),
    )
