"""Which of a recording's frames cannot be shown, and why.

Gaps are not kept but follow from the record: from the holes between its chunks, from what chunks
say of their camera, and from the edge's losses. So they outlive the index, and a chunk that both
arrived and was given up counts once.
"""

from __future__ import annotations

import heapq
import sqlite3
from collections import defaultdict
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


@dataclass
class Total:
    gaps: int = 0
    frames: int = 0


def by_reason(gaps: Iterable[Gap]) -> dict[Reason, Total]:
    totals: defaultdict[Reason, Total] = defaultdict(Total)
    for gap in gaps:
        totals[gap.reason].gaps += 1
        totals[gap.reason].frames += gap.frames
    return dict(totals)


def describe(totals: dict[Reason, Total]) -> list[str]:
    """A line for each reason."""
    return [
        f"{total.gaps} gap{'s' * (total.gaps > 1)}"
        + (f" of {total.frames} frames" if total.frames else "")
        + f": {EXPLANATIONS[reason]}"
        for reason, total in totals.items()
    ]


class GapFinder:
    """Its work grows with the number of gaps, not with the length of the recording.

    Past `most` places of a kind it takes an even sample of them, and is not `complete`.
    """

    def __init__(
        self, db: sqlite3.Connection, recording: int, interval_us: int, most: int = 1 << 62
    ) -> None:
        self.complete = True
        self._db, self._recording, self._interval_us, self._most = db, recording, interval_us, most

    def gaps(self, first_number: int, last_number: int) -> Iterator[Gap]:
        """Among and just after those chunks. One by one, as a slow edge has some in every chunk."""
        return _joined(self._pieces(first_number, last_number))

    def _pieces(self, *numbers: int) -> Iterator[Gap]:
        sql = "SELECT max(coalesce(frames, 0), reached), frames NOT NULL, settled, cut_short "
        row = self._db.execute(f"{sql} FROM recordings WHERE id = ?", (self._recording,)).fetchone()
        if row is None:
            return
        total, ended, settled, cut_short = row
        self._settled = total if ended else settled
        (self._deleted,) = self._db.execute(DELETED_BEFORE, (self._recording,)).fetchone()

        holes, end_us = list(self._holes(total, *numbers)), self._before(None)[1]
        hitches = _outside(holes, self._hitches(*numbers))
        for gap in heapq.merge(holes, hitches, key=lambda gap: (gap.first_frame, gap.end_frame)):
            end_us = max(end_us, gap.until_us)
            yield gap
        if cut_short:
            yield Gap(Reason.edge_died, 0, total, total, end_us, end_us)

    def _chunks(self, columns: str, condition: str, *values: int) -> sqlite3.Cursor:
        sql = f"SELECT {columns} FROM chunks WHERE recording = ? AND {condition}"
        return self._db.execute(sql, (self._recording, *values))

    def _flagged(
        self, index: str, flag: str, columns: str, first: int, last: int
    ) -> sqlite3.Cursor:
        """The chunks in that range that have the flag, and the next that has."""
        source = f"FROM chunks INDEXED BY {index} WHERE recording = :id AND {flag} AND number >="
        following = f"SELECT number {source} {{}} ORDER BY number LIMIT 1"
        values = {"id": self._recording, "first": first, "last": last, "most": self._most}
        sql = f"SELECT 1 {source} :first AND number <= :last LIMIT 1 OFFSET :most"
        crowded = self._db.execute(sql, values).fetchone() is not None
        self.complete &= not crowded
        return self._db.execute(
            f"WITH RECURSIVE hop (at) AS (SELECT ({following.format(':first')}) UNION ALL "
            f"SELECT ({following.format('at + :stride')}) FROM hop WHERE at <= :last) "
            f"SELECT number, {columns} FROM hop CROSS JOIN chunks "
            "ON recording = :id AND number = at",
            values | {"stride": 1 + crowded * (last - first) // self._most},
        )

    def _before(self, number: int | None) -> tuple[int, int]:
        """The frame and the time at which the last chunk before `number` ends."""
        latest = "number < ? ORDER BY number DESC LIMIT 1"
        row = self._chunks("end_frame, last_us", latest, number or 1 << 62).fetchone()
        return (row[0], row[1] + self._interval_us) if row else (0, 0)

    def _holes(self, total: int, *numbers: int) -> Iterator[Gap]:
        """A hole goes on to the next key frame, as nothing before that can be decoded."""
        covered = 0
        starts = self._flagged("holes", "after_hole", "first_frame", *numbers)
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
        columns = "first_frame, end_frame, frames, first_us, last_us, after_outage"
        rows = self._flagged("hitches", "has_hitch", columns, *numbers)
        for number, first, end, frames, first_us, last_us, after_outage in rows:
            if after_outage and (before := self._before(number))[0] == first:
                yield Gap(Reason.camera_outage, 0, first, first, min(before[1], first_us), first_us)
            if dropped := end - first - frames:
                yield Gap(Reason.dropped, dropped, first, end, first_us, last_us)


def _outside(holes: list[Gap], hitches: Iterable[Gap]) -> Iterator[Gap]:
    place = 0
    for hitch in hitches:
        while place < len(holes) and holes[place].end_frame <= hitch.first_frame:
            place += 1
        if place == len(holes) or hitch.first_frame < holes[place].first_frame:
            yield hitch


def _joined(gaps: Iterable[Gap]) -> Iterator[Gap]:
    last = None
    for gap in gaps:
        if last and (last.reason, last.end_frame) == (gap.reason, gap.first_frame):
            frames = last.frames + gap.frames
            last = replace(last, frames=frames, end_frame=gap.end_frame, until_us=gap.until_us)
        else:
            yield from [last] if last else ()
            last = gap
    yield from [last] if last else ()
