"""Reads a stored recording chunk by chunk, and steps over what is missing or damaged."""

from __future__ import annotations

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import suppress

from cloud.decoders import Decoder
from cloud.reconstruction import Reconstruction, RestoredFrame
from cloud.store import Recording, StoreReader
from cloud.store.progress import Progress
from protocol.chunks import ChunkDecoder
from protocol.errors import ProtocolError
from protocol.sensing.operators import operator_from_bytes

log = logging.getLogger(__name__)


class Playback:
    """With an `end_frame`, where a chunk ends, it stops there and waits for nothing.

    Otherwise it waits at a hole until that is filled or known to stay.
    """

    def __init__(
        self,
        store: StoreReader,
        recording: Recording,
        decoder: Decoder,
        *,
        first_frame: int = 0,
        end_frame: int | None = None,
    ) -> None:
        self.finished = False
        self._store, self._recording, self._progress = store, recording, Progress(store)
        self._first_frame, self._end_frame = first_frame, end_frame
        hello = recording.hello
        self._chunks = ChunkDecoder(hello, operator_from_bytes(hello.operator or b""))
        self._reconstruction = Reconstruction(decoder)
        key = store.key_entry(recording, first_frame)
        self._number = key.number - 1 if key else 0
        self._next_frame = first_frame
        self._in_gap = False

    def is_ready(self) -> bool:
        """Whether `advance` has something to do."""
        # Asked first: chunks can arrive up to the moment that these become true.
        ended = self._end_frame is not None or self._store.has_ended(self._recording)
        settled = self._progress.settled(self._recording)
        entry = self._entry = self._store.entry_after(self._recording, self._number)
        in_turn = entry and (entry.number == self._number + 1 or entry.first_frame <= settled)
        return not self.finished and bool(ended or in_turn)

    def advance(self) -> Iterator[RestoredFrame]:
        """The frames that the next chunk releases. Call it after `is_ready` has said yes."""
        return (frame for frame in self._restored() if frame.notes.index >= self._first_frame)

    def _restored(self) -> Iterator[RestoredFrame]:
        entry = self._entry
        if entry is None or (self._end_frame is not None and entry.first_frame >= self._end_frame):
            self.finished = True
            yield from self._reconstruction.flush()
            return
        self._number = entry.number
        yield from self._skip_to(entry.first_frame, "their chunks are not in the store")
        try:
            chunk = self._store.chunk(entry)
            if not self._chunks.can_decode(chunk):
                yield from self._skip_to(entry.end_frame, "they build on a missing chunk")
                return
            for frame in self._chunks.decode(chunk):
                self._next_frame = max(self._next_frame, frame.notes.index + 1)
                self._in_gap = False
                yield from self._reconstruction.add(frame)
        except ProtocolError as error:
            if self._end_frame is None:  # an export changes nothing
                with suppress(sqlite3.Error):  # `check` finds it too
                    self._progress.mark_damaged(self._recording, entry)
            yield from self._skip_to(entry.end_frame, str(error))
            yield from self._reconstruction.flush()

    def _skip_to(self, frame: int, cause: str) -> Iterator[RestoredFrame]:
        if frame <= self._next_frame:
            return
        if not self._in_gap:
            camera = self._recording.hello.camera
            log.warning(
                "%s: frames from %d to a key frame are lost: %s", camera, self._next_frame, cause
            )
        self._next_frame, self._in_gap = frame, True
        yield from self._reconstruction.flush()


def frame_by_frame(playback: Playback) -> Iterator[RestoredFrame | None]:
    """Yields None whenever it would have to wait."""
    while not playback.finished:
        yield from playback.advance() if playback.is_ready() else (None,)
