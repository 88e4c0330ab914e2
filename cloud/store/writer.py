"""Makes messages durable. One process at a time writes to a store."""

from __future__ import annotations

import fcntl
import sqlite3
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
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
SYNCS_AT_ONCE = 16
CACHE_KIB = 32 << 10  # each camera keeps a few dozen of the index's pages in use

_Run = tuple[Hello, list[Stored]]  # messages that go into one segment


@dataclass
class _OpenSegment:
    hello: Hello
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
            self._db.execute(f"PRAGMA cache_size = -{CACHE_KIB}")
            for path in (folder / "segments", folder, folder.resolve().parent):
                segments.sync(path)
            self._last_serial = recovery.catch_up(self._db, folder)
            self._disk = resources.enter_context(ThreadPoolExecutor(SYNCS_AT_ONCE, "disk"))
            self._resources = resources.pop_all()
        # Only segments that this process began are extended: an older one may end mid-message.
        self._open: dict[bytes, _OpenSegment] = {}
        self._full_bytes, self._full_s = SEGMENT_FULL_BYTES, SEGMENT_FULL_S
        if retention:
            share = (retention.max_bytes or 1 << 62) // SEGMENTS_IN_A_LIMIT
            self._full_bytes = min(self._full_bytes, share)
            self._full_s = min(SEGMENT_FULL_UNDER_RETENTION_S, retention.max_age_s or self._full_s)

    def hello(self, recording: bytes) -> Hello | None:
        segment = self._open.get(recording)
        return segment.hello if segment else recovery.stored_hello(self._db, recording)

    def operator(self, digest: bytes) -> bytes | None:
        return index.operator(self._db, digest)

    def cameras(self) -> set[str]:
        return {name for (name,) in self._db.execute("SELECT name FROM cameras")}

    def add(self, hello: Hello, messages: Sequence[Numbered]) -> None:
        self.add_all([(hello, messages)])

    def add_all(self, recordings: Iterable[tuple[Hello, Sequence[Numbered]]]) -> None:
        """Returns once the messages are durable. Repeats are left out. Name a recording once."""
        waiting = [(hello, self._new(messages)) for hello, messages in recordings]
        while waiting := [(hello, messages) for hello, messages in waiting if messages]:
            self._write([(hello, self._take_run(hello, messages)) for hello, messages in waiting])

    def _new(self, messages: Sequence[Numbered]) -> deque[Numbered]:
        distinct = {(type(m), m.number): m for m in messages}
        return deque(m for m in distinct.values() if not index.holds(self._db, m))

    def _take_run(self, hello: Hello, messages: deque[Numbered]) -> list[Stored]:
        """Takes those that go into one segment. A full one is closed at a key frame."""
        segment = self._open.get(hello.recording)
        size = segment.size if segment else 0
        overdue = segment is not None and time.monotonic() - segment.began_s >= self._full_s
        run: list[Stored] = []
        while messages:
            is_key = isinstance(messages[0], Chunk) and messages[0].format is not None
            if is_key and (overdue or size >= self._full_bytes):
                if run:
                    break
                self._open.pop(hello.recording, None)
                size, overdue = 0, False
            run.append(messages.popleft())
            size += len(pack(run[-1]))
        return run

    def note(self, *statuses: Status) -> None:
        """Keeps each camera's status, and what it tells of its recording."""
        heard_us = now_us()
        with self._db:
            for status in statuses:
                camera = index.named(self._db, "cameras", status.camera)
                sql = "UPDATE cameras SET heard_us = ?, status = ? WHERE id = ?"
                self._db.execute(sql, (heard_us, pack(status), camera))
                sql = "UPDATE recordings SET settled = max(settled, ?), paced = ? WHERE token = ?"
                self._db.execute(sql, (status.settled, status.paced, status.recording))
        if runs := [run for status in statuses for run in self._better_start(status, heard_us)]:
            self._write(runs)

    def _better_start(self, status: Status, heard_us: int) -> Iterator[_Run]:
        token = status.recording
        sql = "SELECT reached, measured_us FROM recordings WHERE token = ? AND frames IS NULL"
        row = self._db.execute(sql, (token,)).fetchone()
        if row and status.elapsed_us is not None:
            # Time on the way only ever makes it later, so the earliest is the best.
            measured_us = max(0, heard_us - status.elapsed_us)
            if (row[1] is None or measured_us < row[1] - TOLERANCE_US) and (
                hello := self.hello(token)
            ):
                yield hello, [Bookmark(token, row[0], measured_us)]

    def expire(self) -> bool:
        """Deletes one segment that is past the retention. Returns whether there was one."""
        serial = self._retention and expire(self._db, self.folder, self._retention, now_us())
        if serial:
            self._open = {token: s for token, s in self._open.items() if s.serial != serial}
        return bool(serial)

    def _write(self, runs: Sequence[_Run]) -> None:
        """The files are synced side by side, and then the index once for all."""
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")  # a locked index must show before a file grows
            pieces = [self._piece(*run) for run in runs]
            packed = {segment.serial: list(map(pack, entries)) for segment, entries in pieces}
            new = [segment.serial for segment, _ in pieces if not segment.size]
            try:
                with segments.appending(self.folder, packed, now_us(), self._disk) as written:
                    for (segment, entries), places in zip(pieces, written, strict=True):
                        index.add(self._db, segment.hello, list(zip(places, entries, strict=True)))
                        segment.size = places[-1].end
                self._db.commit()
            except (OSError, sqlite3.Error):
                for serial in new:  # or each retry on a full disk would leave more stumps
                    segments.segment_path(self.folder, serial).unlink(missing_ok=True)
                raise
        for segment, entries in pieces:
            if not isinstance(entries[-1], End):
                self._open[segment.hello.recording] = segment

    def _piece(self, hello: Hello, entries: list[Stored]) -> tuple[_OpenSegment, list[Stored]]:
        """Where the entries go, and all that goes there. It is closed unless the write succeeds."""
        if segment := self._open.pop(hello.recording, None):
            return segment, entries
        self._last_serial += 1
        rest = (entry for entry in entries if not isinstance(entry, Hello))
        opening: list[Stored] = [hello, self._bookmark(hello.recording)]
        return _OpenSegment(hello, self._last_serial, time.monotonic()), [*opening, *rest]

    def _bookmark(self, token: bytes) -> Bookmark:
        sql = "SELECT reached, measured_us FROM recordings WHERE token = ?"
        return Bookmark(token, *(self._db.execute(sql, (token,)).fetchone() or (0, None)))

    def __enter__(self) -> StoreWriter:
        return self

    def __exit__(self, *exception: object) -> None:
        self._resources.close()
