"""The SQLite index's tables, and how it is opened. Times named `*_us` count microseconds."""

from __future__ import annotations

import sqlite3
from pathlib import Path

from protocol.errors import SparsecamError

FORMAT_VERSION = 1
FILE_NAME = "index.sqlite"
SCORE_BANDS = 20

_SUMMED = """
CREATE TRIGGER {0}_added AFTER INSERT ON {0} BEGIN UPDATE sizes SET {0} = {0} + new.bytes; END;
CREATE TRIGGER {0}_removed AFTER DELETE ON {0} BEGIN UPDATE sizes SET {0} = {0} - old.bytes; END;
CREATE TRIGGER {0}_resized AFTER UPDATE OF bytes ON {0} BEGIN
    UPDATE sizes SET {0} = {0} + new.bytes - old.bytes;
END;
"""
_SCHEMA = f"""
BEGIN;
CREATE TABLE cameras (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE,
    heard_us INTEGER, status BLOB -- its last Status, and when that came by the cloud's clock
);
CREATE TABLE recordings (
    id INTEGER PRIMARY KEY AUTOINCREMENT, token BLOB NOT NULL UNIQUE,
    camera INTEGER NOT NULL, hello BLOB NOT NULL, -- without its operator
    started_us INTEGER NOT NULL, clock TEXT NOT NULL, -- the best guess, and what it rests on
    measured_us INTEGER, -- the start by the cloud's clock
    arrived_us INTEGER NOT NULL, -- of its latest message
    reached INTEGER NOT NULL DEFAULT 0, -- no stored chunk or loss goes past this frame
    settled INTEGER NOT NULL DEFAULT 0, -- no more frames before this one will come
    paced INTEGER NOT NULL DEFAULT 0,
    frames INTEGER, -- null until the recording has ended
    cut_short INTEGER NOT NULL DEFAULT 0, rendered INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX recordings_by_camera ON recordings (camera, started_us);
CREATE INDEX unended ON recordings (camera) WHERE frames IS NULL;
CREATE INDEX unrendered ON recordings (id) WHERE NOT rendered;
CREATE TABLE operators (digest BLOB PRIMARY KEY, operator BLOB NOT NULL);
CREATE TABLE segments (
    serial INTEGER PRIMARY KEY, recording INTEGER NOT NULL,
    bytes INTEGER NOT NULL, arrived_us INTEGER NOT NULL, -- of its latest message
    reached_before INTEGER -- from its first Bookmark
);
CREATE INDEX segments_by_recording ON segments (recording, serial);
CREATE INDEX segments_by_age ON segments (arrived_us);
CREATE TABLE chunks (
    recording INTEGER NOT NULL, number INTEGER NOT NULL, is_key INTEGER NOT NULL,
    first_frame INTEGER NOT NULL, end_frame INTEGER NOT NULL,
    frames INTEGER NOT NULL, -- fewer than the two span if the camera dropped some
    first_us INTEGER NOT NULL, last_us INTEGER NOT NULL, -- since the recording's start
    after_outage INTEGER NOT NULL, segment INTEGER NOT NULL, offset INTEGER NOT NULL,
    has_hitch INTEGER NOT NULL, -- it follows an outage, or frames were dropped
    after_hole INTEGER NOT NULL DEFAULT 1, -- the chunk before it is not here
    PRIMARY KEY (recording, number)
) WITHOUT ROWID;
CREATE INDEX chunks_by_segment ON chunks (segment, offset);
CREATE INDEX keys_by_frame ON chunks (recording, first_frame) WHERE is_key;
CREATE INDEX keys_by_time ON chunks (recording, first_us) WHERE is_key;
CREATE INDEX holes ON chunks (recording, number) WHERE after_hole;
CREATE INDEX hitches ON chunks (recording, number) WHERE has_hitch;
CREATE TRIGGER hole_filled AFTER INSERT ON chunks BEGIN
    UPDATE chunks SET after_hole = 0
    WHERE recording = new.recording AND number IN (new.number, new.number + 1) AND (
        number = 1 OR EXISTS (SELECT 1 FROM chunks AS earlier
            WHERE earlier.recording = new.recording AND earlier.number = chunks.number - 1));
END;
CREATE TRIGGER hole_made AFTER DELETE ON chunks BEGIN
    UPDATE chunks SET after_hole = 1 WHERE recording = old.recording AND number = old.number + 1;
    DELETE FROM detections
    WHERE recording = old.recording AND frame >= old.first_frame AND frame < old.end_frame;
END;
CREATE TABLE losses (
    recording INTEGER NOT NULL, number INTEGER NOT NULL,
    first_frame INTEGER NOT NULL, end_frame INTEGER NOT NULL, reason TEXT NOT NULL,
    segment INTEGER NOT NULL, PRIMARY KEY (recording, number)
) WITHOUT ROWID;
CREATE INDEX losses_by_end ON losses (recording, end_frame);
CREATE INDEX losses_by_segment ON losses (segment);
CREATE TABLE awaited ( -- holes that retention has gone past, and that the edge may yet fill
    recording INTEGER NOT NULL, first_frame INTEGER NOT NULL, end_frame INTEGER NOT NULL,
    PRIMARY KEY (recording, end_frame)
) WITHOUT ROWID;
CREATE TABLE labels (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
CREATE TABLE sightings ( -- the runs that the two indexes below hold
    camera INTEGER NOT NULL, label INTEGER NOT NULL, band INTEGER NOT NULL,
    PRIMARY KEY (camera, label, band)
) WITHOUT ROWID;
CREATE TABLE detections (
    recording INTEGER NOT NULL, frame INTEGER NOT NULL, place INTEGER NOT NULL,
    camera INTEGER NOT NULL, label INTEGER NOT NULL,
    band INTEGER NOT NULL, -- floor(score x {SCORE_BANDS})
    at_us INTEGER NOT NULL, -- since 1970
    score REAL NOT NULL, x1 REAL NOT NULL, y1 REAL NOT NULL, x2 REAL NOT NULL, y2 REAL NOT NULL,
    PRIMARY KEY (recording, frame, place)
) WITHOUT ROWID;
CREATE INDEX by_label ON detections (label, band, at_us, recording, frame, place, score);
CREATE INDEX by_camera ON detections (camera, label, band, at_us, recording, frame, place, score);
CREATE TABLE videos (
    recording INTEGER NOT NULL, first_frame INTEGER NOT NULL, end_frame INTEGER NOT NULL,
    name TEXT NOT NULL, bytes INTEGER NOT NULL, PRIMARY KEY (recording, first_frame)
);
CREATE TABLE sizes (segments INTEGER NOT NULL, videos INTEGER NOT NULL); -- sums of their bytes
INSERT INTO sizes VALUES (0, 0);
{_SUMMED.format("segments")}
{_SUMMED.format("videos")}
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""

BUSY_TIMEOUT_S = 1.0  # short, so that a locked index cannot keep a cloud from stopping


class DamagedIndexError(SparsecamError):
    pass


def connect(store: Path, *, create: bool = False) -> sqlite3.Connection:
    path = store / FILE_NAME
    try:
        db = sqlite3.connect(path, timeout=BUSY_TIMEOUT_S)
        db.execute("PRAGMA synchronous = FULL")
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if version == 0 and create:
            db.execute("PRAGMA journal_mode = WAL")
            db.executescript(_SCHEMA)
    except sqlite3.Error as error:
        raise DamagedIndexError(
            f"cannot open {path}: {error}. If it is damaged, `sparsecam check` rebuilds it"
        ) from error
    if version > FORMAT_VERSION:
        db.close()
        raise SparsecamError(f"the store {store} is from a newer sparsecam: upgrade this one")
    return db
