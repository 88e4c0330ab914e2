"""Makes messages durable. One process at a time writes to a store."""

from __future__ import annotations

import fcntl
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from cloud.store import index, recovery, schema, segments
from cloud.store.clocks import TOLERANCE_US
from cloud.store.retention import Retention, expire
from protocol.errors import SparsecamError
from protocol.messages import Bookmark, Chunk, End, Hello, Numbered, Status, Stored, pack

# The next key frame then starts a new segment. Retention deletes whole ones, so it makes them less.
SEGMENT_FULL_BYTES = 32 << 20
SEGMENT_FULL_S = 3600.0
SEGMENTS_IN_A_LIMIT = 32
SEGMENT_FULL_UNDER_RETENTION_S = 60.0  # its share of the videos is many times its own size


@dataclass(frozen=True)
class _OpenSegment:
    serial: int
    began_s: float
    size: int = 0


def now_us() -> int:
    return time.time_ns() // 1000


@contextmanager
def writing_lock(folder: Path) -> Iterator[None]:
    with (folder / "lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SparsecamError(f"another cloud is writing to the store {folder}") from None
        yield


class StoreWriter:
    """Opening indexes whatever the index lacks.

    After an OSError or a sqlite3.Error, a call counts as not made, and may be made again.
    """

    def __init__(self, folder: Path, retention: Retention | None = None) -> None:
        self.folder, self._retention = folder, retention
        (folder / "segments").mkdir(parents=True, exist_ok=True)
        with ExitStack() as resources:
            resources.enter_context(writing_lock(folder))
            self._db = schema.connect(folder, create=True)
            resources.callback(self._db.close)
            for path in (folder / "segments", folder, folder.resolve().parent):
                segments.sync(path)
            recovery.catch_up(self._db, folder)
            (indexed,) = self._db.execute("SELECT max(serial) FROM segments").fetchone()
            self._resources = resources.pop_all()
        self._last_serial = max([indexed or 0, *segments.serials(folder)])
        # Only segments that this process began are extended: an older one may end mid-message.
        self._open: dict[bytes, _OpenSegment] = {}
        self._full_bytes, self._full_s = SEGMENT_FULL_BYTES, SEGMENT_FULL_S
        if retention:
            share = (retention.max_bytes or 1 << 62) // SEGMENTS_IN_A_LIMIT
            self._full_bytes = min(self._full_bytes, share)
            self._full_s = min(SEGMENT_FULL_UNDER_RETENTION_S, retention.max_age_s or self._full_s)

    def hello(self, recording: bytes) -> Hello | None:
        return recovery.stored_hello(self._db, recording)

    def operator(self, digest: bytes) -> bytes | None:
        sql = "SELECT operator FROM operators WHERE digest = ?"
        row = self._db.execute(sql, (digest,)).fetchone()
        return bytes(row[0]) if row else None

    def cameras(self) -> set[str]:
        return {name for (name,) in self._db.execute("SELECT name FROM cameras")}

    def add(self, hello: Hello, messages: Sequence[Numbered]) -> None:
        """Returns once the messages of that recording are durable. Repeats are left out."""
        new = {(type(m), m.number): m for m in messages if not index.holds(self._db, m)}
        waiting: list[Stored] = []
        segment = self._open.get(hello.recording)
        size = segment.size if segment else 0
        overdue = segment is not None and time.monotonic() - segment.began_s >= self._full_s
        for message in new.values():
            is_key = isinstance(message, Chunk) and message.format is not None
            if is_key and (overdue or size >= self._full_bytes):
                self._write(hello, waiting)
                self._open.pop(hello.recording, None)
                waiting, size, overdue = [], 0, False
            waiting.append(message)
            size += len(pack(message))
        self._write(hello, waiting)

    def note(self, status: Status) -> None:
        """Keeps a camera's status, and what it tells of its recording."""
        heard_us, token = now_us(), status.recording
        with self._db:
            camera = index.named(self._db, "cameras", status.camera)
            sql = "UPDATE cameras SET heard_us = ?, status = ? WHERE id = ?"
            self._db.execute(sql, (heard_us, pack(status), camera))
            sql = "UPDATE recordings SET settled = max(settled, ?), paced = ? WHERE token = ?"
            self._db.execute(sql, (status.settled, status.paced, token))
        sql = "SELECT reached, measured_us FROM recordings WHERE token = ? AND frames IS NULL"
        row = self._db.execute(sql, (token,)).fetchone()
        if row and status.elapsed_us is not None:
            # Time on the way only ever makes it later, so the earliest is the best.
            measured_us = max(0, heard_us - status.elapsed_us)
            if (row[1] is None or measured_us < row[1] - TOLERANCE_US) and (
                hello := self.hello(token)
            ):
                self._write(hello, [Bookmark(token, row[0], measured_us)])

    def expire(self) -> bool:
        """Deletes one segment that is past the retention. Returns whether there was one."""
        serial = self._retention and expire(self._db, self.folder, self._retention, now_us())
        self._open = {token: s for token, s in self._open.items() if s.serial != serial}
        return bool(serial)

    def _write(self, hello: Hello, entries: list[Stored]) -> None:
        if not entries:
            return
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")  # a locked index must show before the file grows
            segment = self._open.pop(hello.recording, None)
            if segment is None:
                self._last_serial += 1
                segment = _OpenSegment(self._last_serial, time.monotonic())
                rest = (entry for entry in entries if not isinstance(entry, Hello))
                entries = [hello, self._bookmark(hello.recording), *rest]
            try:
                packed = [pack(entry) for entry in entries]
                places = segments.append(self.folder, segment.serial, packed, now_us())
                for entry, place in zip(entries, places, strict=True):
                    index.add(self._db, hello, entry, place)
                self._db.commit()
            except (OSError, sqlite3.Error):
                if not segment.size:  # or each retry on a full disk would leave another stump
                    segments.segment_path(self.folder, segment.serial).unlink(missing_ok=True)
                raise
        if not isinstance(entries[-1], End):
            self._open[hello.recording] = _OpenSegment(
                segment.serial, segment.began_s, places[-1].end
            )

    def _bookmark(self, token: bytes) -> Bookmark:
        sql = "SELECT reached, measured_us FROM recordings WHERE token = ?"
        return Bookmark(token, *(self._db.execute(sql, (token,)).fetchone() or (0, None)))

    def __enter__(self) -> StoreWriter:
        return self

    def __exit__(self, *exception: object) -> None:
        self._resources.close()
