"""Summaries of the index, whose work does not grow with the hours of footage."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

from cloud.store.clocks import Clock
from protocol.codec.layout import MAX_GROUP

_LAST_US = """started_us + coalesce(
    (SELECT last_us FROM chunks WHERE recording = recordings.id ORDER BY number DESC LIMIT 1), 0)"""
_CAMERA = "(SELECT id FROM cameras WHERE name = :camera)"
_SEEN = """EXISTS (
    SELECT 1 FROM detections INDEXED BY by_camera
    WHERE camera = run.camera AND label = run.label AND band = run.band
        AND at_us >= {} AND at_us < {})"""
_OCCUPIED = f"""
WITH run AS MATERIALIZED (
    SELECT * FROM sightings AS run WHERE camera = {_CAMERA} AND {_SEEN.format(":from", ":until")}
), bin AS MATERIALIZED (
    SELECT key, json_extract(value, '$[0]') AS low, json_extract(value, '$[1]') AS high
    FROM json_each(:bins)
)
SELECT name, (
    SELECT json_group_array(key) FROM bin WHERE EXISTS (
        SELECT 1 FROM run WHERE run.label = labels.id AND {_SEEN.format("low", "high")})
) FROM labels WHERE id IN (SELECT label FROM run) ORDER BY name
"""


@dataclass(frozen=True)
class Extent:
    """Of a camera's recordings, from the first frame to the last."""

    recordings: int
    from_us: int
    until_us: int
    ended: bool


def extents(db: sqlite3.Connection, camera: str | None = None) -> dict[str, Extent]:
    rows = db.execute(
        f"SELECT name, count(*), min(started_us), max({_LAST_US}), min(frames NOT NULL) "
        "FROM cameras JOIN recordings ON camera = cameras.id "
        f"{'' if camera is None else 'WHERE name = :camera'} GROUP BY name",
        {"camera": camera},
    )
    return {name: Extent(*facts) for name, *facts in rows}


def recordings_between(
    db: sqlite3.Connection, camera: str, from_us: int, until_us: int, limit: int
) -> list[int]:
    """Their ids, the latest to start first."""
    rows = db.execute(
        f"SELECT id FROM recordings WHERE camera = {_CAMERA} AND started_us < :until "
        f"AND {_LAST_US} >= :from ORDER BY started_us DESC, id DESC LIMIT :limit",
        {"camera": camera, "from": from_us, "until": until_us, "limit": limit},
    )
    return [number for (number,) in rows]


def occupied_bins(
    db: sqlite3.Connection, camera: str, from_us: int, until_us: int, bins: int
) -> dict[str, list[int]]:
    """For each label, which of `bins` equal stretches of time hold a detection."""
    edges = [from_us - (from_us - until_us) * place // bins for place in range(bins + 1)]
    pairs = json.dumps(list(pairwise(edges)))
    values = {"camera": camera, "from": from_us, "until": until_us, "bins": pairs}
    return {label: sorted(json.loads(found)) for label, found in db.execute(_OCCUPIED, values)}


def identities(db: sqlite3.Connection, recordings: Iterable[int]) -> dict[int, tuple[bytes, Clock]]:
    sql = "SELECT id, token, clock FROM recordings WHERE id IN (SELECT value FROM json_each(?))"
    rows = db.execute(sql, (json.dumps(list(recordings)),))
    return {number: (token, Clock(clock)) for number, token, clock in rows}


def stored_between(
    db: sqlite3.Connection, recording: int, from_us: int, until_us: int, max_chunks: int
) -> tuple[int, int]:
    """The frames in the chunks that touch that stretch, and when the last of those starts."""
    key = (
        "SELECT number FROM chunks WHERE recording = :id AND is_key AND first_us < :{} "
        "ORDER BY first_us DESC LIMIT 1"
    )
    frames, last_us = db.execute(
        "SELECT total(frames), max(first_us) FROM (SELECT * FROM chunks WHERE recording = :id "
        f"AND number >= coalesce(({key.format('from')}), 0) "
        f"AND number <= ({key.format('until')}) + {MAX_GROUP} "
        "AND last_us >= :from AND first_us < :until ORDER BY number LIMIT :limit)",
        {"id": recording, "from": from_us, "until": until_us, "limit": max_chunks},
    ).fetchone()
    return int(frames), last_us or 0


def totals(db: sqlite3.Connection) -> tuple[int, int, int]:
    """Bytes of segments, bytes of videos, and recordings that are not yet wholly in videos."""
    return tuple(
        db.execute(
            "SELECT *, (SELECT count(*) FROM recordings WHERE NOT rendered) FROM sizes"
        ).fetchone()
    )
