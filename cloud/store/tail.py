"""Follows the detections that enter a store, in the order of their arrival."""

from __future__ import annotations

import json
import sqlite3

from cloud.store.search import Query, Sighting

BATCH = 1000  # detections, and chunks, after which a read ends

_GROWING = """
SELECT serial, recording, bytes FROM segments WHERE serial IN (
    SELECT serial FROM segments WHERE serial > ? UNION SELECT value FROM json_each(?)
) ORDER BY serial
"""
_CHUNKS = """
SELECT offset, first_frame, end_frame FROM chunks WHERE segment = ? AND offset >= ? ORDER BY offset
"""
_DETECTIONS = """
SELECT at_us, recording, frame, place, cameras.name, labels.name, score, x1, y1, x2, y2
FROM detections CROSS JOIN cameras ON cameras.id = camera CROSS JOIN labels ON labels.id = label
WHERE recording = ? AND frame >= ? AND frame < ? AND score >= ?
    AND cameras.name = coalesce(?, cameras.name) AND labels.name = coalesce(?, labels.name)
ORDER BY frame, place
"""


class Tail:
    """It holds only a place in each open recording. Call it within a snapshot of the index."""

    def __init__(self, db: sqlite3.Connection, query: Query) -> None:
        self.is_behind = False
        self._filters = (query.min_score, query.camera, query.label)
        (self._serial,) = db.execute("SELECT coalesce(max(serial), 0) FROM segments").fetchone()
        rows = db.execute(
            "SELECT recording, serial, bytes FROM segments WHERE serial IN (SELECT "
            "(SELECT max(serial) FROM segments WHERE recording = id) "
            "FROM recordings WHERE frames IS NULL)"
        )
        self._places = {recording: (serial, offset) for recording, serial, offset in rows}

    def read(self, db: sqlite3.Connection) -> list[Sighting]:
        """What has come since the last read. After an error, nothing counts as read."""
        places, newest, chunks = dict(self._places), self._serial, 0
        found: list[Sighting] = []
        serials = json.dumps([serial for serial, _ in places.values()])
        for serial, recording, size in db.execute(_GROWING, (newest, serials)).fetchall():
            known, offset = places.get(recording, (0, 0))
            if (known, offset) == (serial, size):
                continue
            newest = max(newest, serial)
            for at, *frames in db.execute(_CHUNKS, (serial, offset if known == serial else 0)):
                if max(len(found), chunks := chunks + 1) > BATCH:
                    self._places, self._serial = places | {recording: (serial, at)}, newest
                    self.is_behind = True
                    return found
                rows = db.execute(_DETECTIONS, (recording, *frames, *self._filters))
                found += (Sighting(*(*row[:7], row[7:])) for row in rows)
            places[recording] = (serial, size)
            sql = "SELECT 1 FROM recordings WHERE id = ? AND frames NOT NULL"
            if db.execute(sql, (recording,)).fetchone():
                del places[recording]
        self._places, self._serial, self.is_behind = places, newest, False
        return found
