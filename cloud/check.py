"""Verifies a store: rebuilds its index, then decodes every chunk and every video."""

from __future__ import annotations

import sqlite3
from collections import deque
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import av

from cloud.store import Reason, Recording, StoreReader, recovery, schema, segments
from cloud.store.gaps import Total, by_reason
from cloud.store.progress import Progress
from cloud.store.reader import require_store
from cloud.store.writer import writing_lock
from protocol.chunks import ChunkDecoder
from protocol.errors import ProtocolError
from protocol.sensing.operators import operator_from_bytes


@dataclass(frozen=True)
class Finding:
    recording: Recording
    frames: int  # that decode
    gaps: dict[Reason, Total]
    broken_videos: int  # deleted, with those after them, for the next cloud to write again


@dataclass(frozen=True)
class Verdict:
    findings: list[Finding]
    unreadable_segments: list[str]  # missing, or with no greeting to read them by

    @property
    def is_sound(self) -> bool:
        damage = (Reason.damaged in found.gaps for found in self.findings)
        return not (self.unreadable_segments or any(damage))


def check_store(folder: Path, on_chunk: Callable[[], None] = lambda: None) -> Verdict:
    """No segment is changed. A cloud must not be running."""
    require_store(folder)
    with writing_lock(folder):
        listed, extents = _old_index(folder)
        for suffix in ("", "-wal", "-shm"):
            (folder / (schema.FILE_NAME + suffix)).unlink(missing_ok=True)
        with closing(schema.connect(folder, create=True)) as db, db:
            recovery.catch_up(db, folder)
            db.executemany(
                "UPDATE recordings SET settled = ?, reached = max(reached, ?), "
                "frames = coalesce(frames, ?) WHERE token = ?",
                extents,
            )
            indexed = {serial for (serial,) in db.execute("SELECT serial FROM segments")}
        # A crash may leave a stump with no whole message, of which nothing was acknowledged.
        listed |= {
            n
            for n, _ in segments.sizes(folder)
            if n not in indexed and any(segments.scan(folder, n))
        }
        with StoreReader(folder) as store:
            store.db.execute("PRAGMA synchronous = NORMAL")  # or each recording waits for the disk
            findings = [
                _check(store, recording, on_chunk)
                for camera in store.cameras()
                for recording in store.recordings(camera)
            ]
    return Verdict(
        findings, [segments.segment_path(folder, n).name for n in sorted(listed - indexed)]
    )


def _old_index(folder: Path) -> tuple[set[int], list[tuple[object, ...]]]:
    """What only it knows: which segments there should be, and how far each recording went."""
    try:
        with closing(schema.connect(folder)) as db:
            listed = {serial for (serial,) in db.execute("SELECT serial FROM segments")}
            sql = "SELECT settled, reached, frames, token FROM recordings"
            return listed, db.execute(sql).fetchall()
    except (schema.DamagedIndexError, sqlite3.Error):
        return set(), []


def _check(store: StoreReader, recording: Recording, on_chunk: Callable[[], None]) -> Finding:
    hello, progress = recording.hello, Progress(store)
    decoder = ChunkDecoder(hello, operator_from_bytes(hello.operator or b""))
    number = frames = 0
    while entry := store.entry_after(recording, number):
        number = entry.number
        try:
            if decoder.can_decode(chunk := store.chunk(entry)):
                frames += sum(1 for _ in decoder.decode(chunk))
        except ProtocolError:
            progress.mark_damaged(recording, entry)
        on_chunk()

    videos, done, broken = store.videos(recording), 0, 0
    gaps = by_reason(store.each_gap(recording))  # no snapshot, as nothing else writes
    for index, video in enumerate(videos):
        if not _plays(video.path):
            broken = len(videos) - index
            progress.forget_videos(recording, video.first_frame)
            break
        done = video.end_frame
    if done >= store.frame_count(recording) and store.has_ended(recording):
        progress.mark_rendered(recording)
    return Finding(recording, frames, gaps, broken)


def _plays(path: Path) -> bool:
    try:
        with av.open(str(path), format="mp4") as container:
            stream = container.streams.video[0]
            last = deque(enumerate(container.decode(stream), 1), maxlen=1)
            return bool(last) and last[0][0] == stream.frames
    except (av.FFmpegError, IndexError):
        return False
