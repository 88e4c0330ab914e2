"""Paged search of a store's detections, newest first.

The indexes hold one run in order of time for each label and band of scores, with and without the
camera. A search merges the runs that match, so its work follows the page and not the store.
"""

from __future__ import annotations

import heapq
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from cloud.store.schema import SCORE_BANDS

Position = tuple[int, int, int, int]  # time, recording, frame and place in the frame


@dataclass(frozen=True)
class Query:
    """Times are microseconds since 1970, and `until_us` is left out."""

    label: str | None = None
    camera: str | None = None
    since_us: int = 0
    until_us: int = 1 << 62
    min_score: float = 0


@dataclass(frozen=True)
class Sighting:
    at_us: int
    recording: int
    frame: int
    place: int
    camera: str
    label: str
    score: float
    box: tuple[float, ...]

    @property
    def position(self) -> Position:
        return self.at_us, self.recording, self.frame, self.place


_LABEL = "(:label IS NULL OR label = (SELECT id FROM labels WHERE name = :label))"
_RUNS_OF_A_CAMERA = f"""
SELECT camera, label, band FROM sightings
WHERE camera = (SELECT id FROM cameras WHERE name = :camera) AND band >= :band AND {_LABEL}
"""
_RUNS_OF_ALL = f"""
WITH RECURSIVE bands (band) AS (
    SELECT :band UNION ALL SELECT band + 1 FROM bands WHERE band < {SCORE_BANDS}
)
SELECT label, band FROM (SELECT id AS label, band FROM labels, bands) AS run
WHERE {_LABEL} AND EXISTS (
    SELECT 1 FROM detections INDEXED BY by_label WHERE label = run.label AND band = run.band)
"""
_RUN = """
SELECT at_us, recording, frame, place FROM detections INDEXED BY {}
WHERE {} label = ? AND band = ? AND at_us >= ? AND (at_us, recording, frame, place) < (?, ?, ?, ?)
    AND score >= ?
ORDER BY at_us DESC, recording DESC, frame DESC, place DESC
"""
_DETAILS = """
SELECT cameras.name, labels.name, score, x1, y1, x2, y2
FROM detections JOIN cameras ON cameras.id = camera JOIN labels ON labels.id = label
WHERE recording = ? AND frame = ? AND place = ?
"""


def search(
    db: sqlite3.Connection, query: Query, limit: int, after: Position | None = None
) -> list[Sighting]:
    """For the next page, give the last sighting's `position` as `after`."""
    before = min(after or (query.until_us, 0, 0, 0), (query.until_us, 0, 0, 0))
    band = int(query.min_score * SCORE_BANDS)
    any_camera = query.camera is None
    runs = db.execute(
        _RUNS_OF_ALL if any_camera else _RUNS_OF_A_CAMERA,
        {"camera": query.camera, "label": query.label, "band": band},
    )
    sql = _RUN.format(*(("by_label", "") if any_camera else ("by_camera", "camera = ? AND")))
    bounds = (query.since_us, *before, query.min_score)

    def positions(run: tuple[int, ...]) -> Iterator[Position]:
        """Most runs never get past their newest, so ever more is read, and only when needed."""
        values, done = (*run, *bounds), 0
        while True:
            count = 1 + 3 * done
            rows = db.execute(f"{sql} LIMIT ? OFFSET ?", (*values, count, done)).fetchall()
            yield from rows
            if len(rows) < count:
                return
            done += count

    merged = heapq.merge(*map(positions, runs.fetchall()), reverse=True)
    return [
        Sighting(*position, camera, label, score, tuple(box))
        for position in islice(merged, limit)
        for camera, label, score, *box in db.execute(_DETAILS, position[1:])
    ]
