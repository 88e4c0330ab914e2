"""Deletes the oldest segments, each with its rows and its videos."""

from __future__ import annotations

import sqlite3
from dataclasses import dataclass
from pathlib import Path

from cloud.store import segments, videos

# What a recording held before its first remaining segment has been deleted, unless `awaited`.
DELETED_BEFORE = """
SELECT coalesce(
    (SELECT coalesce(reached_before, 0) FROM segments
     WHERE recording = recordings.id ORDER BY serial LIMIT 1),
    reached
) FROM recordings WHERE id = ?
"""
_SIZE = """
SELECT segments + videos + (page_count - freelist_count) * page_size
FROM sizes, pragma_page_count, pragma_freelist_count, pragma_page_size
"""
_KEEP_HOLES = """
INSERT OR IGNORE INTO awaited SELECT recording, max(:deleted, coalesce(
    (SELECT end_frame FROM chunks WHERE recording = :id AND number < later.number
     ORDER BY number DESC LIMIT 1), 0)), first_frame
FROM chunks AS later INDEXED BY holes
WHERE recording = :id AND after_hole AND first_frame > :deleted
    AND number <= (SELECT max(number) FROM chunks WHERE segment = :serial)
"""
_FORGET_HOLES = """
DELETE FROM awaited WHERE recording = :id
    AND end_frame <= (SELECT iif(frames IS NULL, settled, end_frame) FROM recordings WHERE id = :id)
"""


@dataclass(frozen=True)
class Retention:
    """Age counts from a segment's last arrival by the cloud's clock, never from an edge's times."""

    max_bytes: int | None = None  # of segments, videos and the index together
    max_age_s: float | None = None


def expire(db: sqlite3.Connection, store: Path, retention: Retention, now_us: int) -> int | None:
    """Deletes one segment if the store is too large or holds too old a one, and says which."""
    oldest = db.execute(
        "SELECT recording, arrived_us FROM segments ORDER BY arrived_us, serial LIMIT 1"
    ).fetchone()
    if oldest is None:
        return None
    recording, arrived_us = oldest
    too_old = retention.max_age_s and now_us - arrived_us > retention.max_age_s * 1e6
    if not (
        too_old or (retention.max_bytes and db.execute(_SIZE).fetchone()[0] > retention.max_bytes)
    ):
        return None
    with db:
        db.execute("BEGIN IMMEDIATE")
        sql = "SELECT min(serial) FROM segments WHERE recording = ?"
        (serial,) = db.execute(sql, (recording,)).fetchone()
        # Files go first: on a full disk that makes the room which deleting the rows needs.
        segments.segment_path(store, serial).unlink(missing_ok=True)
        (deleted,) = db.execute(DELETED_BEFORE, (recording,)).fetchone()
        db.execute(_KEEP_HOLES, {"id": recording, "serial": serial, "deleted": deleted})
        db.execute(_FORGET_HOLES, {"id": recording})
        db.execute("DELETE FROM chunks WHERE segment = ?", (serial,))
        db.execute("DELETE FROM losses WHERE segment = ?", (serial,))
        db.execute("DELETE FROM segments WHERE serial = ?", (serial,))
        (frame,) = db.execute(DELETED_BEFORE, (recording,)).fetchone()
        # A backlog arrives after newer frames, and so outlives them.
        first = "SELECT first_frame FROM chunks WHERE recording = ? ORDER BY number LIMIT 1"
        (kept,) = db.execute(first, (recording,)).fetchone() or (frame,)
        videos.delete(db, store, recording, range(min(frame, kept)))
        if db.execute(sql, (recording,)).fetchone()[0] is None:
            db.execute("DELETE FROM recordings WHERE id = ? AND frames NOT NULL", (recording,))
    return int(serial)
