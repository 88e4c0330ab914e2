"""Reads a store, also while a cloud writes to it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from cloud.store import index, schema, segments, videos
from cloud.store.clocks import Clock
from cloud.store.gaps import Gap, GapFinder
from cloud.store.search import Position, Query, Sighting, search
from cloud.store.writer import StoreWriter, now_us
from protocol.chunks import FrameNotes, read_notes
from protocol.codec.layout import MAX_GROUP
from protocol.detections import Detections
from protocol.errors import ProtocolError, SparsecamError
from protocol.messages import Chunk, Hello, Status, unpack_as
from protocol.pictures import PictureFormat

LINK_DOWN_AFTER_US = 8_000_000  # four missed statuses


@dataclass(frozen=True)
class Recording:
    """One run of one edge. Ids rise in the order that recordings reached the cloud.

    They may change when the index is rebuilt; `hello.recording` never does.
    """

    id: int
    hello: Hello
    started_us: int  # since 1970
    clock: Clock


@dataclass(frozen=True)
class CameraState:
    """`heard_us` and `status` are None until it reports, and again after a rebuild."""

    name: str
    heard_us: int | None
    status: Status | None

    @property
    def is_connected(self) -> bool:
        return now_us() - (self.heard_us or 0) < LINK_DOWN_AFTER_US


@dataclass(frozen=True)
class ChunkEntry:
    number: int
    first_frame: int
    end_frame: int
    first_us: int
    last_us: int
    segment: int
    offset: int


def require_store(folder: Path) -> None:
    if not (folder / "segments").is_dir():
        raise SparsecamError(f"there is no store at {folder}")


class StoreReader:
    """Belongs to the thread that made it. Retention may take a recording away at any moment."""

    def __init__(self, folder: Path) -> None:
        require_store(folder)
        if not (path := folder / schema.FILE_NAME).exists() or not path.stat().st_size:
            with StoreWriter(folder):
                pass
        self.folder = folder
        self.db = schema.connect(folder)

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """All queries within it see one moment."""
        self.db.execute("SAVEPOINT snapshot")
        try:
            yield
        finally:
            if self.db.in_transaction:
                self.db.execute("RELEASE snapshot")

    def cameras(self) -> list[str]:
        """Those that have recordings."""
        sql = "SELECT name FROM cameras WHERE id IN (SELECT camera FROM recordings) ORDER BY name"
        return [name for (name,) in self.db.execute(sql)]

    def camera_states(self) -> list[CameraState]:
        rows = self.db.execute("SELECT name, heard_us, status FROM cameras ORDER BY name")
        return [
            CameraState(name, heard_us, status and unpack_as(Status, status))
            for name, heard_us, status in rows
        ]

    def recordings(self, camera: str) -> list[Recording]:
        """By their start. After an outage, that is not the order in which they arrived."""
        return self._recordings("camera = (SELECT id FROM cameras WHERE name = ?)", camera)

    def recording(self, number: int) -> Recording:
        for recording in self._recordings("id = ?", number):
            return recording
        raise SparsecamError(f"the store holds no recording {number}")

    def recording_with(self, token: bytes) -> Recording | None:
        return next(iter(self._recordings("token = ?", token)), None)

    def newest_recording(self, camera: str) -> Recording | None:
        """Of those that hold a key frame."""
        newest = (
            "SELECT id FROM recordings WHERE camera = (SELECT id FROM cameras WHERE name = ?) "
            "AND EXISTS (SELECT 1 FROM chunks WHERE recording = recordings.id AND is_key) "
            "ORDER BY started_us DESC, id DESC LIMIT 1"
        )
        return next(iter(self._recordings(f"id = ({newest})", camera)), None)

    def token_has_ended(self, token: bytes) -> bool:
        sql = "SELECT 1 FROM recordings WHERE token = ? AND frames NOT NULL"
        return self.db.execute(sql, (token,)).fetchone() is not None

    def _recordings(self, condition: str, value: object) -> list[Recording]:
        sql = f"SELECT id, hello, started_us, clock FROM recordings WHERE {condition}"
        return [
            Recording(number, index.greeting(self.db, hello), started_us, Clock(clock))
            for number, hello, started_us, clock in self.db.execute(
                f"{sql} ORDER BY started_us, id", (value,)
            )
        ]

    def has_ended(self, recording: Recording) -> bool:
        """Once true, no more of its chunks will come."""
        sql = "SELECT 1 FROM recordings WHERE id = ? AND frames IS NULL"
        return self.db.execute(sql, (recording.id,)).fetchone() is None

    def frame_count(self, recording: Recording) -> int:
        """What the camera gave or, until that is known, up to the last frame heard of."""
        sql = "SELECT max(max(coalesce(frames, 0), reached)) FROM recordings WHERE id = ?"
        return int(self.db.execute(sql, (recording.id,)).fetchone()[0] or 0)

    def duration_us(self, recording: Recording) -> int:
        """To the end of the newest stored frame."""
        newest = self._entry(recording, "1 ORDER BY number DESC")
        return newest.last_us + recording.hello.frame_interval_us if newest else 0

    def gaps(self, recording: Recording, from_us: int = 0, until_us: int = 1 << 62) -> list[Gap]:
        """Those that touch that stretch of the recording's time."""
        with self.snapshot():
            return list(self.each_gap(recording, from_us, until_us))

    def each_gap(
        self, recording: Recording, from_us: int = 0, until_us: int = 1 << 62
    ) -> Iterator[Gap]:
        """Likewise, without holding them all. Read it within a `snapshot`."""
        finder = GapFinder(self.db, recording.id, recording.hello.frame_interval_us)
        return self._found(finder, recording, from_us, until_us)

    def some_gaps(
        self, recording: Recording, from_us: int, until_us: int, most: int
    ) -> tuple[list[Gap], bool]:
        """A sample of them where there are over `most`, and whether that is all."""
        finder = GapFinder(self.db, recording.id, recording.hello.frame_interval_us, most)
        with self.snapshot():
            return list(self._found(finder, recording, from_us, until_us)), finder.complete

    def _found(
        self, finder: GapFinder, recording: Recording, from_us: int, until_us: int
    ) -> Iterator[Gap]:
        keys = (self.key_entry_at(recording, time_us) for time_us in (from_us, until_us))
        first, last = (key.number if key else 0 for key in keys)
        found = finder.gaps(first, last + MAX_GROUP)
        return (gap for gap in found if gap.until_us >= from_us and gap.from_us < until_us)

    def videos(
        self, recording: Recording, first_frame: int = 0, end_frame: int = 1 << 62
    ) -> list[videos.Video]:
        """Those that touch that range."""
        return videos.touching(self.db, self.folder, recording.id, range(first_frame, end_frame))

    def labels(self) -> list[str]:
        """Those that have ever been detected."""
        return [name for (name,) in self.db.execute("SELECT name FROM labels ORDER BY name")]

    def search(self, query: Query, limit: int, after: Position | None = None) -> list[Sighting]:
        return search(self.db, query, limit, after)

    def entry_after(self, recording: Recording, number: int) -> ChunkEntry | None:
        return self._entry(recording, "number > ? ORDER BY number", number)

    def key_entry(self, recording: Recording, frame: int = 1 << 62) -> ChunkEntry | None:
        """The chunk from which `frame`, by default the newest, is decoded."""
        return self._entry(
            recording, "is_key AND first_frame <= ? ORDER BY first_frame DESC", frame
        )

    def next_key_entry(self, recording: Recording, frame: int) -> ChunkEntry | None:
        """The first chunk that starts with a key frame, at or after `frame`."""
        return self._entry(recording, "is_key AND first_frame >= ? ORDER BY first_frame", frame)

    def key_entry_at(self, recording: Recording, time_us: int) -> ChunkEntry | None:
        """Likewise, for a time since the recording's start."""
        return self._entry(recording, "is_key AND first_us <= ? ORDER BY first_us DESC", time_us)

    def _entry(self, recording: Recording, choice: str, *values: int) -> ChunkEntry | None:
        row = self.db.execute(
            "SELECT number, first_frame, end_frame, first_us, last_us, segment, offset FROM chunks "
            f"WHERE recording = ? AND {choice} LIMIT 1",
            (recording.id, *values),
        ).fetchone()
        return ChunkEntry(*row) if row else None

    def chunk(self, entry: ChunkEntry) -> Chunk:
        path = segments.segment_path(self.folder, entry.segment)
        return unpack_as(Chunk, segments.read(path, entry.offset))

    def notes(
        self, recording: Recording, end_frame: int, first_frame: int = 0
    ) -> Iterator[FrameNotes]:
        """Times and objects of the frames in that range, but for those in damaged chunks."""
        return (notes for notes, _ in self.notes_and_formats(recording, end_frame, first_frame))

    def notes_and_formats(
        self, recording: Recording, end_frame: int, first_frame: int = 0
    ) -> Iterator[tuple[FrameNotes, PictureFormat | None]]:
        """A frame without a format builds on one that is missing, and has no picture."""
        key = self.key_entry(recording, first_frame)
        number, form, last = key.number - 1 if key else 0, None, Detections()
        while (entry := self.entry_after(recording, number)) and entry.first_frame < end_frame:
            if entry.number != number + 1:
                form, last = None, Detections()
            number = entry.number
            try:
                chunk = self.chunk(entry)
                notes = read_notes(chunk, recording.hello, last)
            except ProtocolError:
                form, last = None, Detections()
            else:
                form, last = chunk.format or form, notes[-1].detections
                yield from ((each, form) for each in notes if first_frame <= each.index < end_frame)

    def __enter__(self) -> StoreReader:
        return self

    def __exit__(self, *exception: object) -> None:
        self.db.close()
