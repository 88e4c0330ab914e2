"""A store's MP4 files. A finished one's name says all that the index holds of it."""

from __future__ import annotations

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
    listed = {name for (name,) in db.execute("SELECT name FROM videos")}
    for path in sorted(folder(store).glob("*.mp4")):
        if path.name not in listed and path.is_file():
            enlist(db, path)


def delete(db: sqlite3.Connection, store: Path, recording: int, condition: str, frame: int) -> None:
    rows = f"FROM videos WHERE recording = ? AND {condition}"
    for (name,) in db.execute(f"SELECT name {rows}", (recording, frame)).fetchall():
        (folder(store) / name).unlink(missing_ok=True)
    db.execute(f"DELETE {rows}", (recording, frame))
