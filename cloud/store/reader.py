"""Reads a store, also while a cloud writes to it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from cloud.store import index, segments
from cloud.store.writer import StoreWriter
from protocol.chunks import FrameNotes, read_notes
from protocol.detections import Detections
from protocol.errors import ProtocolError, SparsecamError
from protocol.messages import Chunk, Hello, unpack_as


@dataclass(frozen=True)
class Recording:
    """One run of one edge. Ids rise in the order that recordings reached the cloud."""

    id: int
    hello: Hello


@dataclass(frozen=True)
class ChunkEntry:
    number: int
    first_frame: int
    frames: int
    segment: int
    offset: int


class StoreReader:
    """Belongs to the thread that made it."""

    def __init__(self, folder: Path) -> None:
        if not (folder / "segments").is_dir():
            raise SparsecamError(f"there is no store at {folder}")
        if not (path := folder / index.FILE_NAME).exists() or not path.stat().st_size:
            with StoreWriter(folder):
                pass
        self.folder = folder
        self.db = index.connect(folder)

    def cameras(self) -> list[str]:
        return [
            name for (name,) in self.db.execute("SELECT DISTINCT camera FROM recordings ORDER BY 1")
        ]

    def recordings(self, camera: str) -> list[Recording]:
        sql = "SELECT id FROM recordings WHERE camera = ? ORDER BY id"
        return [self.recording(number) for (number,) in self.db.execute(sql, (camera,))]

    def recording(self, number: int) -> Recording:
        (hello,) = self.db.execute(
            "SELECT hello FROM recordings WHERE id = ?", (number,)
        ).fetchone()
        return Recording(number, unpack_as(Hello, hello))

    def has_ended(self, recording: Recording) -> bool:
        """Once true, no more of its chunks will come."""
        sql = "SELECT frames IS NOT NULL FROM recordings WHERE id = ?"
        return bool(self.db.execute(sql, (recording.id,)).fetchone()[0])

    def entry_after(self, recording: Recording, number: int) -> ChunkEntry | None:
        row = self.db.execute(
            "SELECT number, first_frame, frames, segment, offset FROM chunks "
            "WHERE recording = ? AND number > ? ORDER BY number LIMIT 1",
            (recording.id, number),
        ).fetchone()
        return ChunkEntry(*row) if row else None

    def key_chunk_number(self, recording: Recording, frame: int) -> int:
        """The chunk from which `frame` can be decoded."""
        sql = "SELECT max(number) FROM chunks WHERE recording = ? AND is_key AND first_frame <= ?"
        return int(self.db.execute(sql, (recording.id, frame)).fetchone()[0] or 1)

    def chunk(self, entry: ChunkEntry) -> Chunk:
        path = segments.segment_path(self.folder, entry.segment)
        return unpack_as(Chunk, segments.read(path, entry.offset))

    def frame_count(self, recording: Recording) -> int:
        """What the edge recorded or, until that is known, up to the last frame that has arrived."""
        row = self.db.execute(
            "SELECT coalesce(frames, (SELECT max(first_frame + frames) FROM chunks "
            "WHERE recording = id), 0) FROM recordings WHERE id = ?",
            (recording.id,),
        ).fetchone()
        return int(row[0])

    def notes(self, recording: Recording, end_frame: int) -> Iterator[FrameNotes]:
        """Times and objects of the frames before `end_frame`, but for those in damaged chunks."""
        number, last = 0, Detections()
        while (entry := self.entry_after(recording, number)) and entry.first_frame < end_frame:
            number = entry.number
            try:
                notes = read_notes(self.chunk(entry), recording.hello, last)
            except ProtocolError:
                last = Detections()
            else:
                last = notes[-1].detections
                yield from notes

    def __enter__(self) -> StoreReader:
        return self

    def __exit__(self, *exception: object) -> None:
        self.db.close()
