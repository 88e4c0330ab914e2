"""What the renderer asks of the index, and what it writes there."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from cloud.store import segments, videos
from cloud.store.reader import ChunkEntry, Recording, StoreReader
from cloud.store.retention import DELETED_BEFORE
from cloud.store.writer import now_us

ABANDONED_AFTER_US = 86_400_000_000  # of silence; its video then goes on past its holes
NEXT_IN_LINE = 8

_SETTLED = f"iif(arrived_us < :now - {ABANDONED_AFTER_US}, reached, settled)"


@dataclass(frozen=True)
class Unrendered:
    """It changes whenever there may be more to do."""

    camera: int
    ended: bool
    paced: bool
    arrived_us: int
    settled: int


class Progress:
    def __init__(self, store: StoreReader, *, boxes: bool = False) -> None:
        """`boxes` says whether the videos that it is given have them drawn on."""
        self.folder = videos.folder(store.folder)
        self._store, self._db, self._boxes = store, store.db, boxes

    def unrendered(self, begun: Iterable[int], put_off: Iterable[int]) -> dict[int, Unrendered]:
        """By id, oldest first. Of the ended ones, only those `begun` and the next few in line."""
        return self._facts(
            "id IN (SELECT id FROM recordings WHERE frames IS NULL "
            "UNION SELECT value FROM json_each(:begun) UNION SELECT * FROM ("
            "SELECT id FROM recordings WHERE NOT rendered AND frames NOT NULL AND id NOT IN "
            f"(SELECT value FROM json_each(:put_off)) ORDER BY id LIMIT {NEXT_IN_LINE})"
            ") AND NOT +rendered",
            begun=json.dumps(list(begun)),
            put_off=json.dumps(list(put_off)),
        )

    def unrendered_with(self, token: bytes) -> dict[int, Unrendered]:
        """Likewise, that recording alone."""
        return self._facts("token = :token AND NOT rendered", token=token)

    def unended(self, cameras: Iterable[str]) -> dict[int, Unrendered]:
        """Likewise, the recordings of these cameras that may still grow."""
        return self._facts(
            "frames IS NULL AND camera IN "
            "(SELECT id FROM cameras WHERE name IN (SELECT value FROM json_each(:names)))",
            names=json.dumps(list(cameras)),
        )

    def _facts(self, condition: str, **values: object) -> dict[int, Unrendered]:
        rows = self._db.execute(
            f"SELECT id, camera, frames NOT NULL, paced, arrived_us, {_SETTLED} "
            f"FROM recordings WHERE {condition} ORDER BY id",
            values | {"now": now_us()},
        )
        return {number: Unrendered(*facts) for number, *facts in rows}

    def is_rendered(self, recording: int) -> bool:
        sql = "SELECT 1 FROM recordings WHERE id = ? AND rendered"
        return self._db.execute(sql, (recording,)).fetchone() is not None

    def settled(self, recording: Recording) -> int:
        """Frames before this one are not worth waiting for."""
        sql = f"SELECT max({_SETTLED}) FROM recordings WHERE id = :id"
        (settled,) = self._db.execute(sql, {"id": recording.id, "now": now_us()}).fetchone()
        return int(settled or 0)

    def frames_done(self, recording: Recording) -> int:
        sql = "SELECT end_frame FROM videos WHERE recording = ? ORDER BY first_frame DESC LIMIT 1"
        return max(self._db.execute(sql, (recording.id,)).fetchone() or [0])

    def add_video(self, recording: Recording, file: Path, first_frame: int, end_frame: int) -> None:
        """Gives a whole video its name and lists it. If that cannot be, it is deleted."""
        token, listed = recording.hello.recording, False
        path = videos.path_of(self._store.folder, token, first_frame, end_frame, self._boxes)
        try:
            file = file.replace(path)
            segments.sync(self.folder)
            listed = videos.enlist(self._db, path)
        finally:
            if not listed:
                file.unlink(missing_ok=True)
        with self._db:  # retention may have overtaken it
            for (frame,) in self._db.execute(DELETED_BEFORE, (recording.id,)).fetchall():
                videos.delete(self._db, self._store.folder, recording.id, range(frame))

    def forget_videos(self, recording: Recording, first_frame: int) -> None:
        with self._db:
            videos.delete(self._db, self._store.folder, recording.id, range(first_frame, 1 << 62))

    def mark_rendered(self, recording: Recording) -> None:
        with self._db:
            self._db.execute("UPDATE recordings SET rendered = 1 WHERE id = ?", (recording.id,))

    def mark_damaged(self, recording: Recording, entry: ChunkEntry) -> None:
        """Takes the chunk out of the index, which shows it as a gap."""
        with self._db:
            sql = "DELETE FROM chunks WHERE recording = ? AND number = ?"
            self._db.execute(sql, (recording.id, entry.number))
