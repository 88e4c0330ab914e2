"""The index of a store's MP4 files, and of how far each recording has been reconstructed."""

from __future__ import annotations

from pathlib import Path

from cloud.store.reader import Recording, StoreReader


class VideoIndex:
    def __init__(self, store: StoreReader) -> None:
        self.folder = store.folder / "video"
        self._db = store.db

    def unrendered(self) -> dict[int, bool]:
        """Whether each of these recordings has ended, oldest first."""
        sql = "SELECT id, frames IS NOT NULL FROM recordings WHERE NOT rendered ORDER BY id"
        return dict(self._db.execute(sql))

    def frames_done(self, recording: Recording) -> int:
        sql = "SELECT max(end_frame) FROM videos WHERE recording = ?"
        return int(self._db.execute(sql, (recording.id,)).fetchone()[0] or 0)

    def path(self, recording: Recording, first_frame: int) -> Path:
        """Camera names come from the wire, so they stay out of it."""
        return self.folder / f"{recording.id:04d}-{first_frame:08d}.mp4"

    def paths(self, recording: Recording) -> list[Path]:
        sql = "SELECT name FROM videos WHERE recording = ? ORDER BY first_frame"
        return [self.folder / name for (name,) in self._db.execute(sql, (recording.id,))]

    def add(self, recording: Recording, first_frame: int, end_frame: int) -> None:
        row = (recording.id, first_frame, end_frame, self.path(recording, first_frame).name)
        with self._db:
            self._db.execute("INSERT OR REPLACE INTO videos VALUES (?, ?, ?, ?)", row)

    def mark_rendered(self, recording: Recording) -> None:
        with self._db:
            self._db.execute("UPDATE recordings SET rendered = 1 WHERE id = ?", (recording.id,))
