"""Makes messages durable. One process at a time writes to a store."""

from __future__ import annotations

import fcntl
import logging
import sqlite3
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from cloud.store import index, segments
from protocol.errors import ProtocolError, SparsecamError
from protocol.messages import Chunk, End, Hello, Numbered, pack, unpack, unpack_as

log = logging.getLogger(__name__)

SEGMENT_FULL_BYTES = 32 << 20  # the next key frame then starts a new one


class StoreWriter:
    """Opening indexes any segments that the index lacks, which rebuilds a lost one."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        (folder / "segments").mkdir(parents=True, exist_ok=True)
        with ExitStack() as resources:
            try:
                lock = resources.enter_context((folder / "lock").open("a"))
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise SparsecamError(f"another cloud is writing to the store {folder}") from None
            self._db = index.connect(folder, create=True)
            resources.callback(self._db.close)
            segments.sync_folder(folder)
            indexed = {serial for (serial,) in self._db.execute("SELECT serial FROM segments")}
            present = segments.serials(folder)
            for serial in sorted(set(present) - indexed):
                self._index_segment(serial)
            self._resources = resources.pop_all()
        self._last_serial = max([0, *indexed, *present])
        # Only segments that this process began are extended: an older one may end mid-message.
        self._extendable: dict[bytes, int] = {}

    def _index_segment(self, serial: int) -> None:
        path, hello = segments.segment_path(self.folder, serial), None
        log.info("indexing %s", path.name)
        with self._db:
            for offset, data in segments.scan(path):
                with suppress(ProtocolError):
                    message = unpack(data)
                    if isinstance(message, Hello | Chunk | End):
                        hello = message if isinstance(message, Hello) else hello
                        if known := hello or self.hello(message.recording):
                            index.add(self._db, known, message, serial, offset)

    def hello(self, recording: bytes) -> Hello | None:
        sql = "SELECT hello FROM recordings WHERE token = ?"
        row = self._db.execute(sql, (recording,)).fetchone()
        return unpack_as(Hello, row[0]) if row else None

    def operator(self, digest: bytes) -> bytes | None:
        sql = "SELECT operator FROM operators WHERE digest = ?"
        row = self._db.execute(sql, (digest,)).fetchone()
        return bytes(row[0]) if row else None

    def add(self, hello: Hello, messages: Sequence[Numbered]) -> None:
        """Returns once the messages of that recording are durable. Repeats are left out.

        After an OSError or a sqlite3.Error none of them counts as stored, and they may come again.
        """
        new = {(type(m), m.number): m for m in messages if not index.holds(self._db, m)}
        if not new:
            return
        entries = list(new.values())
        serial = self._extendable.pop(hello.recording, None)
        if serial is None or self._is_full(serial, entries[0]):
            serial = self._last_serial = self._last_serial + 1
            entries = [hello, *(entry for entry in entries if not isinstance(entry, Hello))]
        path = segments.segment_path(self.folder, serial)
        is_new = not path.exists()
        try:
            offsets = segments.append(path, [pack(entry) for entry in entries])
            with self._db:
                for entry, offset in zip(entries, offsets, strict=True):
                    index.add(self._db, hello, entry, serial, offset)
        except (OSError, sqlite3.Error):
            if is_new:  # or each retry on a full disk would leave another stump
                path.unlink(missing_ok=True)
            raise
        if not isinstance(entries[-1], End):
            self._extendable[hello.recording] = serial

    def _is_full(self, serial: int, message: Numbered) -> bool:
        is_key = isinstance(message, Chunk) and message.format is not None
        path = segments.segment_path(self.folder, serial)
        return is_key and path.stat().st_size >= SEGMENT_FULL_BYTES

    def __enter__(self) -> StoreWriter:
        return self

    def __exit__(self, *exception: object) -> None:
        self._resources.close()
