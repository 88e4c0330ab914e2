"""The disk spool: every chunk waits here until the cloud has acknowledged it."""

from __future__ import annotations

import hashlib
import sqlite3
import threading
from pathlib import Path
from typing import Any

from protocol.delivery import Pending
from protocol.errors import SparsecamError
from protocol.messages import Chunk, End, Hello, pack, unpack_as

FORMAT_VERSION = 1

_SCHEMA = f"""
BEGIN;
CREATE TABLE recordings (
    token BLOB NOT NULL UNIQUE, hello BLOB NOT NULL,
    next_number INTEGER NOT NULL DEFAULT 1, frames INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE chunks (
    recording BLOB NOT NULL, number INTEGER NOT NULL, message BLOB NOT NULL,
    PRIMARY KEY (recording, number)
);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class Spool:
    """One camera's SQLite file in `folder`. Any thread may call; only one process may open it.

    Recordings that an earlier process left behind count as ended, and are delivered first.
    """

    def __init__(self, folder: Path, camera: str) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.path = folder / f"{hashlib.sha256(camera.encode()).hexdigest()[:16]}.sqlite"
        self._lock = threading.Lock()
        self._pending: dict[bytes, Pending] = {}
        try:
            self._db = sqlite3.connect(self.path, timeout=0, check_same_thread=False)
        except sqlite3.Error as error:
            raise SparsecamError(f"cannot open the spool {self.path}: {error}") from error
        try:
            self._prepare()
            for (hello,) in self._execute("SELECT hello FROM recordings ORDER BY rowid"):
                self.end(unpack_as(Hello, hello))
        except BaseException:
            self._db.close()
            raise

    def _prepare(self) -> None:
        try:
            self._db.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA auto_vacuum = FULL;"
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
            )
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
            if version == 0:
                self._db.executescript(_SCHEMA)
        except sqlite3.Error as error:
            cause = "another edge with this camera name has it" if "locked" in str(error) else error
            raise SparsecamError(f"cannot open the spool {self.path}: {cause}") from error
        if version > FORMAT_VERSION:
            raise SparsecamError(
                f"the spool {self.path} is from a newer sparsecam: upgrade this one"
            )

    def _execute(self, *statements: str, **values: object) -> list[Any]:
        """Runs the statements as one transaction, and returns the rows of the last."""
        try:
            with self._lock, self._db:
                return [self._db.execute(sql, values).fetchall() for sql in statements][-1]
        except sqlite3.Error as error:
            raise SparsecamError(f"cannot use the spool {self.path}: {error}") from error

    def begin(self, hello: Hello) -> None:
        self._execute(
            "INSERT INTO recordings (token, hello) VALUES (:token, :hello)",
            token=hello.recording,
            hello=pack(hello),
        )
        self._pending[hello.recording] = Pending(hello, None)

    def add(self, chunk: Chunk) -> None:
        self._execute(
            "INSERT INTO chunks VALUES (:token, :number, :message)",
            "UPDATE recordings SET next_number = :number + 1, frames = :end WHERE token = :token",
            token=chunk.recording,
            number=chunk.number,
            end=chunk.first_frame + len(chunk.objects),
            message=pack(chunk),
        )

    def end(self, hello: Hello) -> None:
        sql = "SELECT next_number, frames FROM recordings WHERE token = :token"
        ((number, frames),) = self._execute(sql, token=hello.recording)
        self._pending[hello.recording] = Pending(hello, End(hello.recording, number, frames))

    def recordings(self) -> list[Pending]:
        return list(self._pending.values())

    def chunk_numbers(self, recording: bytes, limit: int) -> list[int]:
        sql = "SELECT number FROM chunks WHERE recording = :token ORDER BY number LIMIT :limit"
        return [number for (number,) in self._execute(sql, token=recording, limit=limit)]

    def chunk(self, recording: bytes, number: int) -> bytes:
        sql = "SELECT message FROM chunks WHERE recording = :token AND number = :number"
        return bytes(self._execute(sql, token=recording, number=number)[0][0])

    def acknowledge(self, recording: bytes, number: int) -> None:
        if (end := self._pending[recording].end) and end.number == number:
            self._execute("DELETE FROM recordings WHERE token = :token", token=recording)
            del self._pending[recording]
        else:
            sql = "DELETE FROM chunks WHERE recording = :token AND number = :number"
            self._execute(sql, token=recording, number=number)

    def __enter__(self) -> Spool:
        return self

    def __exit__(self, *exception: object) -> None:
        self._db.close()
