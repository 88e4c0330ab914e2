"""A store's MP4 files. A finished one's name says all that the index holds of it."""

from __future__ import annotations

import os
import re
import sqlite3
from dataclasses import dataclass
from pathlib import Path

# Camera names come from the wire, so they stay out of it.
_NAME = re.compile(r"([0-9a-f]{16})-([0-9]{8,17})-([0-9]{8,17})(?:-boxes)?\.mp4")


@dataclass(frozen=True)
class Video:
    path: Path
    first_frame: int
    end_frame: int

    @property
    def has_boxes(self) -> bool:
        """Whether the detections are drawn on its pictures."""
        return self.path.stem.endswith("-boxes")


def folder(store: Path) -> Path:
    return store / "video"


def path_of(store: Path, token: bytes, first_frame: int, end_frame: int, boxes: bool) -> Path:
    mark = "-boxes" if boxes else ""
    return folder(store) / f"{token.hex()}-{first_frame:08d}-{end_frame:08d}{mark}.mp4"


def enlist(db: sqlite3.Connection, path: Path) -> bool:
    """Returns False if the file is none of ours, or its recording is not in the index."""
    if not (match := _NAME.fullmatch(path.name)):
        return False
    with db:
        sql = "INSERT OR IGNORE INTO videos SELECT id, ?, ?, ?, ? FROM recordings WHERE token = ?"
        row = (int(match[2]), int(match[3]), path.name, path.stat().st_size)
        return db.execute(sql, (*row, bytes.fromhex(match[1]))).rowcount > 0


def adopt_unlisted(db: sqlite3.Connection, store: Path) -> None:
    if not folder(store).is_dir():
        return
    unlisted = set(os.listdir(folder(store)))  # noqa: PTH208 (paths take ten times as long)
    unlisted.difference_update(name for (name,) in db.execute("SELECT name FROM videos"))
    for path in (folder(store) / name for name in sorted(unlisted)):
        if path.is_file():
            enlist(db, path)


def touching(db: sqlite3.Connection, store: Path, recording: int, frames: range) -> list[Video]:
    rows = db.execute(
        "SELECT name, first_frame, end_frame FROM videos "
        "WHERE recording = :id AND end_frame > :first AND first_frame < :end AND first_frame >= "
        "(SELECT coalesce(max(first_frame), 0) FROM videos "
        "WHERE recording = :id AND first_frame <= :first) ORDER BY first_frame",
        {"id": recording, "first": frames.start, "end": frames.stop},
    )
    return [Video(folder(store) / name, *span) for name, *span in rows]


def delete(db: sqlite3.Connection, store: Path, recording: int, frames: range) -> None:
    """Those that lie wholly within `frames`."""
    for video in touching(db, store, recording, frames):
        if frames.start <= video.first_frame and video.end_frame <= frames.stop:
            video.path.unlink(missing_ok=True)
            sql = "DELETE FROM videos WHERE recording = ? AND first_frame = ?"
            db.execute(sql, (recording, video.first_frame))
