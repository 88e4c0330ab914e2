"""Which of a recording's frames cannot be shown, and why.

Gaps are not kept but follow from the record: from the holes between its chunks, from what chunks
say of their camera, and from the edge's losses. So they outlive the index, and a chunk that both
arrived and was given up counts once.
"""

from __future__ import annotations

import json
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum
from itertools import takewhile

from cloud.store.retention import DELETED_BEFORE


class Reason(str, Enum):
    awaited = "awaited"
    dropped = "dropped"
    camera_outage = "camera_outage"
    spool_full = "spool_full"
    edge_died = "edge_died"
    damaged = "damaged"
    deleted = "deleted"


EXPLANATIONS = {
    Reason.awaited: "still to come from the edge",
    Reason.dropped: "dropped by an edge that could not keep up",
    Reason.camera_outage: "the camera was stalled or gone",
    Reason.spool_full: "given up by a full spool",
    Reason.edge_died: "the edge died, with the frames that it had not spooled",
    Reason.damaged: "damaged, or not in this store",
    Reason.deleted: "deleted by retention",
}


@dataclass(frozen=True)
class Gap:
    """`frames` of those from `first_frame` up to `end_frame` are missing.

    That is all of them unless they were dropped, and none where nobody could count them.
    Times are since the recording's start, and are estimated inside a hole.
    """

    reason: Reason
    frames: int
    first_frame: int
    end_frame: int
    from_us: int
    until_us: int


def describe(gaps: Iterable[Gap]) -> list[str]:
    """A line for each reason."""
    frames: Counter[Reason] = Counter()
    places: Counter[Reason] = Counter()
    for gap in gaps:
        frames[gap.reason] += gap.frames
        places[gap.reason] += 1
    return [
        f"{count} gap{'s' * (count > 1)}"
        + (f" of {frames[reason]} frames" if frames[reason] else "")
        + f": {EXPLANATIONS[reason]}"
        for reason, count in places.items()
    ]


class GapFinder:
    """Its work grows with the number of gaps, not with the length of the recording.

    Past `most` places of a kind it takes an even sample of them, and is not `complete`.
    """

    def __init__(self, db: sqlite3.Connection, recording: int, interval_us: int, most: int) -> None:
        self.complete = True
        self._db, self._recording, self._interval_us, self._most = db, recording, interval_us, most

    def gaps(self, first_number: int, last_number: int) -> list[Gap]:
        """They may be many, so they are looked for only among and just after those chunks."""
        sql = "SELECT max(coalesce(frames, 0), reached), frames NOT NULL, settled, cut_short "
        row = self._db.execute(f"{sql} FROM recordings WHERE id = ?", (self._recording,)).fetchone()
        if row is None:
            return []
        total, ended, settled, cut_short = row
        self._settled = total if ended else settled
        (self._deleted,) = self._db.execute(DELETED_BEFORE, (self._recording,)).fetchone()

        found = list(self._holes(total, first_number, last_number))
        holes, place = list(found), 0
        for hitch in self._hitches(first_number, last_number):
            while place < len(holes) and holes[place].end_frame <= hitch.first_frame:
                place += 1
            if place == len(holes) or hitch.first_frame < holes[place].first_frame:
                found.append(hitch)
        if cut_short:
            end_us = max([self._before(None)[1], *(gap.until_us for gap in found)])
            found.append(Gap(Reason.edge_died, 0, total, total, end_us, end_us))
        return _joined(sorted(found, key=lambda gap: (gap.first_frame, gap.end_frame)))

    def _chunks(self, columns: str, condition: str, *values: int | str) -> sqlite3.Cursor:
        sql = f"SELECT {columns} FROM chunks WHERE recording = ? AND {condition}"
        return self._db.execute(sql, (self._recording, *values))

    def _flagged(self, index: str, flag: str, first: int, last: int) -> list[int]:
        """The numbers of the chunks in that range that have the flag, and of the next that has."""
        source = f"FROM chunks INDEXED BY {index} WHERE recording = :id AND {flag} AND number >="
        following = f"SELECT number {source} {{}} ORDER BY number LIMIT 1"
        values = {"id": self._recording, "first": first, "last": last, "most": self._most}
        sql = f"SELECT 1 {source} :first AND number <= :last LIMIT 1 OFFSET :most"
        crowded = self._db.execute(sql, values).fetchone() is not None
        self.complete &= not crowded
        (numbers,) = self._db.execute(
            f"WITH RECURSIVE hop (at) AS (SELECT ({following.format(':first')}) UNION ALL "
            f"SELECT ({following.format('at + :stride')}) FROM hop WHERE at <= :last) "
            "SELECT json_group_array(at) FROM hop WHERE at NOT NULL",
            values | {"stride": 1 + crowded * (last - first) // self._most},
        ).fetchone()
        return list(json.loads(numbers))

    def _numbered(self, columns: str, numbers: list[int]) -> list[tuple[int, ...]]:
        among = "number IN (SELECT value FROM json_each(?)) ORDER BY number"
        return self._chunks(f"number, {columns}", among, json.dumps(numbers)).fetchall()

    def _before(self, number: int | None) -> tuple[int, int]:
        """The frame and the time at which the last chunk before `number` ends."""
        latest = "number < ? ORDER BY number DESC LIMIT 1"
        row = self._chunks("end_frame, last_us", latest, number or 1 << 62).fetchone()
        return (row[0], row[1] + self._interval_us) if row else (0, 0)

    def _holes(self, total: int, *numbers: int) -> Iterator[Gap]:
        """A hole goes on to the next key frame, as nothing before that can be decoded."""
        covered = 0
        starts = self._numbered("first_frame", self._flagged("holes", "after_hole", *numbers))
        for number, resumes in [*starts, (0, total)]:
            first, from_us = self._before(number)
            if first < covered or first >= resumes:
                continue
            next_key = "is_key AND number >= ? ORDER BY number LIMIT 1"
            key = number and self._chunks("first_frame, first_us", next_key, number).fetchone()
            covered, until_us = key or (total, from_us + (total - first) * self._interval_us)
            whole = Gap(Reason.damaged, covered - first, first, covered, from_us, until_us)
            yield from self._explained(whole, resumes) if covered > first else ()

    def _explained(self, hole: Gap, resumes: int) -> Iterator[Gap]:
        """Splits it by reason. The chunks from `resumes` on share the fate of what they lack."""
        where = "WHERE recording = ? AND end_frame > ? ORDER BY end_frame"
        losses, awaited = (
            # No range lies inside another, so those that end later also begin later.
            takewhile(
                lambda row: row[0] < hole.end_frame,
                self._db.execute(f"{select} {where}", (self._recording, hole.first_frame)),
            )
            for select in (
                "SELECT first_frame, end_frame, reason FROM losses",
                "SELECT first_frame, end_frame FROM awaited",
            )
        )
        causes = [
            *((first, end, Reason(reason)) for first, end, reason in losses),
            *((max(first, self._settled), end, Reason.awaited) for first, end in awaited),
            (0, self._deleted, Reason.deleted),
            (0, self._settled, Reason.damaged),
            (0, hole.end_frame, Reason.awaited),
        ]
        inner = {f for cause in causes for f in cause[:2] if hole.first_frame < f < resumes}
        edges = sorted(
            {hole.first_frame, hole.end_frame} | {f for f in inner if f < hole.end_frame}
        )
        span_us = max(0, hole.until_us - hole.from_us)
        times = [hole.from_us + span_us * (f - hole.first_frame) // hole.frames for f in edges]
        for first, end, *between in zip(edges, edges[1:], times, times[1:], strict=False):
            reason = next(why for low, high, why in causes if low <= first < high)
            yield Gap(reason, end - first, first, end, *between)

    def _hitches(self, *numbers: int) -> Iterator[Gap]:
        rows = self._numbered(
            "first_frame, end_frame, frames, first_us, last_us, after_outage",
            self._flagged("hitches", "has_hitch", *numbers),
        )
        for number, first, end, frames, first_us, last_us, after_outage in rows:
            if after_outage and (before := self._before(number))[0] == first:
                yield Gap(Reason.camera_outage, 0, first, first, min(before[1], first_us), first_us)
            if dropped := end - first - frames:
                yield Gap(Reason.dropped, dropped, first, end, first_us, last_us)


def _joined(gaps: list[Gap]) -> list[Gap]:
    joined: list[Gap] = []
    for gap in gaps:
        last = joined[-1] if joined else None
        if last and (last.reason, last.end_frame) == (gap.reason, gap.first_frame):
            frames = last.frames + gap.frames
            joined[-1] = replace(
                last, frames=frames, end_frame=gap.end_frame, until_us=gap.until_us
            )
        else:
            joined.append(gap)
    return joined
