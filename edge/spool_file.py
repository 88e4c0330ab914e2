"""The spool's SQLite file: its tables, its transactions and its room on the disk."""

from __future__ import annotations

import shutil
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from protocol.errors import SparsecamError

FORMAT_VERSION = 1
JOURNAL_BYTES = 1 << 20
DISK_RESERVE_BYTES = 64 << 20  # left free for the rest of the machine
_PAGE_BYTES = 4096
_BOOKKEEPING_BYTES = 16 * _PAGE_BYTES  # greetings, losses and end markers always have room

_SCHEMA = f"""
BEGIN;
CREATE TABLE recordings (
    token BLOB NOT NULL UNIQUE, hello BLOB NOT NULL, checksum INTEGER NOT NULL,
    next_number INTEGER NOT NULL DEFAULT 1, frames INTEGER NOT NULL DEFAULT 0,
    losses INTEGER NOT NULL DEFAULT 0,
    cut_short INTEGER NOT NULL DEFAULT 1, clock_stepped INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE messages (
    recording BLOB NOT NULL, number INTEGER NOT NULL,
    key_number INTEGER, -- of the chunk that this one is decoded from; null for a loss
    first_frame INTEGER NOT NULL, end_frame INTEGER NOT NULL,
    checksum INTEGER NOT NULL, message BLOB NOT NULL, PRIMARY KEY (recording, number)
);
CREATE TABLE padding (bytes BLOB);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class SpoolFile:
    """Any thread may call; only one process may open it.

    The file and its journal take their first megabyte on opening and never shrink while open, so
    the spool goes on working in its own pages when something else fills the disk.
    """

    def __init__(self, path: Path, limit_bytes: int) -> None:
        self._path, self._limit_bytes = path, limit_bytes
        self._lock = threading.Lock()
        with self._errors():
            self._db = sqlite3.connect(path, timeout=0, check_same_thread=False)
        try:
            self._prepare()
        except BaseException:
            self._db.close()
            raise

    def _prepare(self) -> None:
        with self._errors():
            self._db.executescript(
                f"PRAGMA locking_mode = EXCLUSIVE; PRAGMA page_size = {_PAGE_BYTES};"
                "PRAGMA journal_mode = WAL; PRAGMA secure_delete = OFF;"
                f"PRAGMA wal_autocheckpoint = 64; PRAGMA journal_size_limit = {JOURNAL_BYTES};"
            )
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
            if version == 0:
                self._db.executescript(_SCHEMA)
        if version > FORMAT_VERSION:
            raise SparsecamError(
                f"the spool {self._path} is from a newer sparsecam: upgrade this one"
            )
        with self.transaction() as db:
            # A full spool gets its journal as it works: padding would take it past its limit.
            padding = min(JOURNAL_BYTES * 7 // 8, self._budget_bytes() - self.used_bytes())
            db.execute("INSERT INTO padding VALUES (zeroblob(?))", (padding * 63 // 64,))
        with self.transaction() as db:
            db.execute("DELETE FROM padding")

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, UnicodeDecodeError) as error:  # damage can garble SQLite's message
            cause = "another edge with this camera name has it" if "locked" in str(error) else error
            raise SparsecamError(f"cannot use the spool {self._path}: {cause}") from error

    @contextmanager
    def transaction(self, *, durable: bool = True) -> Iterator[sqlite3.Connection]:
        """A power cut may undo one that is not `durable`."""
        with self._lock, self._errors(), self._db:
            self._db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            yield self._db

    def used_bytes(self) -> int:
        """Call it in a transaction, like `has_room`."""
        return self._bytes("page_count") - self._bytes("freelist_count")

    def has_room(self, size: int) -> bool:
        needed = self.used_bytes() + size * 65 // 64 + _BOOKKEEPING_BYTES
        spare = shutil.disk_usage(self._path.parent).free - DISK_RESERVE_BYTES
        return needed <= min(self._budget_bytes(), self._bytes("page_count") + max(0, spare))

    def _budget_bytes(self) -> int:
        return self._limit_bytes - JOURNAL_BYTES

    def _bytes(self, pages: str) -> int:
        return int(self._db.execute(f"PRAGMA {pages}").fetchone()[0]) * _PAGE_BYTES

    def close(self, *, shrink: bool) -> None:
        if shrink:
            with suppress(sqlite3.Error):
                self._db.execute("VACUUM")
        self._db.close()
