"""The disk spool: every chunk waits here until the cloud has acknowledged it, or is counted."""

from __future__ import annotations

import hashlib
import logging
import sqlite3
import zlib
from pathlib import Path
from threading import Event
from typing import Literal

from edge.spool_file import SpoolFile
from protocol.codec.layout import MAX_GROUP
from protocol.delivery import Pending
from protocol.errors import SparsecamError
from protocol.messages import FIRST_LOSS_NUMBER, Chunk, End, Hello, Loss, pack, unpack, unpack_as

log = logging.getLogger(__name__)

ROOM_POLL_S = 0.05
Reason = Literal["spool_full", "damaged"]


class Spool:
    """One camera's file in `folder`, of at most `limit_bytes` unless a single chunk is larger.

    Recordings that an earlier process left behind count as ended. Chunks are given up by whole
    groups, from a key frame to the next, as the rest of a group could not be decoded.
    """

    def __init__(self, folder: Path, camera: str, limit_bytes: int) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.path = folder / f"{hashlib.sha256(camera.encode()).hexdigest()[:16]}.sqlite"
        self._file = SpoolFile(self.path, limit_bytes)
        self._pending: dict[bytes, Pending] = {}
        self._group = (b"", 0)  # the recording and the key chunk that new chunks build on
        self._group_lost: Reason | None = None
        self._warned = False
        try:
            with self._file.transaction() as db:
                sql = "SELECT token, hello, checksum FROM recordings ORDER BY rowid"
                for token, data, checksum in db.execute(sql).fetchall():
                    hello = unpack_as(Hello, data) if _is_sound(data, checksum) else None
                    if hello is None or hello.recording != token:
                        raise self._damage()
                    self._seal(db, hello)
        except BaseException:
            self._file.close(shrink=False)
            raise

    def begin(self, hello: Hello) -> None:
        with self._file.transaction() as db:
            sql = "INSERT INTO recordings (token, hello, checksum) VALUES (?, ?, ?)"
            db.execute(sql, (hello.recording, data := pack(hello), zlib.crc32(data)))
        self._pending[hello.recording] = Pending(hello, None)

    def add(self, chunk: Chunk, wait_until: Event | None = None) -> None:
        """A full spool gives up its oldest chunks or, given an event, waits for room until then."""
        size, token = len(pack(chunk)), chunk.recording
        while wait_until and not self._has_room(size) and not wait_until.wait(ROOM_POLL_S):
            self._warn("the spool is full, so the file waits for the cloud")
        with self._file.transaction() as db:
            if chunk.format is not None:
                self._group, self._group_lost = (token, chunk.number), None
            while not self._group_lost and (oldest := self._in_the_way(db, size)):
                self._warn("the spool is full: frames are given up, and reported as gaps")
                if wait_until:
                    self._group_lost = "spool_full"
                else:
                    self._give_up(db, *oldest, "spool_full")
            if self._group_lost:
                self._note_loss(db, token, chunk.first_frame, chunk.end_frame, self._group_lost)
            else:
                _insert(db, chunk, self._group[1])
            sql = "UPDATE recordings SET next_number = ?, frames = ? WHERE token = ?"
            db.execute(sql, (chunk.number + 1, chunk.end_frame, token))

    def note_clock_step(self, recording: bytes) -> None:
        with self._file.transaction() as db:
            db.execute("UPDATE recordings SET clock_stepped = 1 WHERE token = ?", (recording,))

    def end(self, hello: Hello, *, cut_short: bool = False) -> None:
        with self._file.transaction() as db:
            sql = "UPDATE recordings SET cut_short = ? WHERE token = ?"
            db.execute(sql, (cut_short, hello.recording))
            self._seal(db, hello)

    def recordings(self) -> list[Pending]:
        return list(self._pending.values())

    def numbers(self, recording: bytes, first: int, limit: int) -> list[int]:
        sql = "SELECT number FROM messages WHERE recording = ? AND number >= ? ORDER BY 1 LIMIT ?"
        with self._file.transaction() as db:
            return [number for (number,) in db.execute(sql, (recording, first, limit))]

    def message(self, recording: bytes, number: int) -> bytes | None:
        with self._file.transaction() as db:
            sql = "SELECT message, checksum FROM messages WHERE recording = ? AND number = ?"
            row = db.execute(sql, (recording, number)).fetchone()
            if row is None or _is_sound(*row):
                return row and row[0]
            log.warning("a message in the spool is damaged, and is reported as a gap")
            self._give_up(db, recording, number, "damaged")
            return None

    def acknowledge(self, recording: bytes, number: int) -> None:
        pending = self._pending.get(recording)
        with self._file.transaction(durable=False) as db:  # sending it again would do no harm
            if pending and pending.end and pending.end.number == number:
                db.execute("DELETE FROM recordings WHERE token = ?", (recording,))
                del self._pending[recording]
            else:
                sql = "DELETE FROM messages WHERE recording = ? AND number = ?"
                db.execute(sql, (recording, number))

    def backlog(self, recording: bytes) -> tuple[int, int]:
        """The first of the recording's frames that is still here, and the spool's size in bytes."""
        first = (
            "SELECT * FROM (SELECT first_frame FROM messages "
            "WHERE recording = :token AND number >= {} ORDER BY number LIMIT 1)"
        )
        sql = (
            f"{first.format(0)} UNION {first.format(FIRST_LOSS_NUMBER)} "
            "UNION SELECT frames FROM recordings WHERE token = :token"
        )
        with self._file.transaction() as db:
            (frame,) = min(db.execute(sql, {"token": recording}), default=(0,))
            return frame, self._file.used_bytes()

    def _seal(self, db: sqlite3.Connection, hello: Hello) -> None:
        sql = "SELECT next_number, frames, cut_short, clock_stepped FROM recordings WHERE token = ?"
        number, frames, *flags = self._counts(db.execute(sql, (hello.recording,)).fetchone())
        end = End(hello.recording, number, frames, *map(bool, flags))
        self._pending[hello.recording] = Pending(hello, end)

    def _has_room(self, size: int) -> bool:
        with self._file.transaction() as db:
            return self._in_the_way(db, size) is None

    def _in_the_way(self, db: sqlite3.Connection, size: int) -> tuple[bytes, int] | None:
        """The oldest chunk, if there is no room for `size` more bytes."""
        sql = "SELECT recording, number FROM messages WHERE key_number ORDER BY rowid LIMIT 1"
        return None if self._file.has_room(size) else db.execute(sql).fetchone()

    def _give_up(self, db: sqlite3.Connection, token: bytes, number: int, reason: Reason) -> None:
        """Turns a message, and the chunks that build on it, into a loss."""
        sql = "SELECT key_number FROM messages WHERE recording = ? AND number = ?"
        (key,) = db.execute(sql, (token, number)).fetchone()
        rows = "FROM messages WHERE recording = ? AND number BETWEEN ? AND ? AND key_number IS ?"
        group = (token, number, number + (MAX_GROUP if key else 0), key)
        sql = f"SELECT min(first_frame), max(end_frame) {rows}"
        first, end = self._counts(db.execute(sql, group).fetchone())
        db.execute(f"DELETE {rows}", group)
        self._note_loss(db, token, first, end, reason)
        if (token, key) == self._group:
            self._group_lost = reason

    def _note_loss(
        self, db: sqlite3.Connection, token: bytes, first: int, end: int, reason: Reason
    ) -> None:
        """A loss that runs on from the last replaces it, so a long outage takes no more room."""
        sql = "SELECT losses FROM recordings WHERE token = ?"
        (count,) = self._counts(db.execute(sql, (token,)).fetchone())
        rows = "FROM messages WHERE recording = ? AND number = ? AND key_number IS NULL"
        last = (token, FIRST_LOSS_NUMBER + count - 1)
        for data, checksum in db.execute(f"SELECT message, checksum {rows}", last).fetchall():
            loss = unpack(data) if _is_sound(data, checksum) else None
            if isinstance(loss, Loss) and (loss.end_frame, loss.reason) == (first, reason):
                first = loss.first_frame
                db.execute(f"DELETE {rows}", last)
        _insert(db, Loss(token, FIRST_LOSS_NUMBER + count, first, end, reason), None)
        db.execute("UPDATE recordings SET losses = losses + 1 WHERE token = ?", (token,))

    def _counts(self, row: tuple[int, ...] | None) -> tuple[int, ...]:
        if row is None or not all(type(value) is int and 0 <= value < 1 << 48 for value in row):
            raise self._damage()
        return row

    def _damage(self) -> SparsecamError:
        return SparsecamError(f"the spool {self.path} is damaged: move it away to start afresh")

    def _warn(self, text: str) -> None:
        if not self._warned:
            log.warning(text)
        self._warned = True

    def __enter__(self) -> Spool:
        return self

    def __exit__(self, *exception: object) -> None:
        self._file.close(shrink=not self._pending)


def _is_sound(data: object, checksum: object) -> bool:
    return isinstance(data, bytes) and zlib.crc32(data) == checksum


def _insert(db: sqlite3.Connection, message: Chunk | Loss, key_number: int | None) -> None:
    data, frames = pack(message), (message.first_frame, message.end_frame)
    row = (message.recording, message.number, key_number, *frames, zlib.crc32(data), data)
    db.execute("INSERT INTO messages VALUES (?, ?, ?, ?, ?, ?, ?)", row)
