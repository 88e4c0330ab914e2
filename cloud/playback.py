"""Reads a stored recording chunk by chunk, and restores it in this process."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum

from cloud.decoders import Decoder
from cloud.reconstruction import RestoredFrame
from cloud.restoration import Restoration
from cloud.store import Recording, StoreReader
from cloud.store.progress import Progress
from cloud.store.reader import ChunkEntry
from protocol.errors import ProtocolError
from protocol.messages import Chunk


class Wait(Enum):
    for_chunks = "more of the recording may come"
    for_work = "frames are being restored elsewhere"


class ChunkWalk:
    """From the key frame before `first_frame` on.

    With an `end_frame`, where a chunk ends, it stops there and waits for nothing. Otherwise it
    waits at a hole until that is filled or known to stay.
    """

    def __init__(
        self, store: StoreReader, recording: Recording, first_frame: int, end_frame: int | None
    ) -> None:
        self.finished = False
        self._store, self._recording, self._progress = store, recording, Progress(store)
        self._end_frame = end_frame
        key = store.key_entry(recording, first_frame)
        self._number = key.number - 1 if key else 0

    def is_ready(self) -> bool:
        """Whether `step` has something to do."""
        # Asked first: chunks can arrive up to the moment that these become true.
        ended = self._end_frame is not None or self._store.has_ended(self._recording)
        settled = self._progress.settled(self._recording)
        entry = self._entry = self._store.entry_after(self._recording, self._number)
        in_turn = entry and (entry.number == self._number + 1 or entry.first_frame <= settled)
        return not self.finished and bool(ended or in_turn)

    def step(self) -> ChunkEntry | None:
        """The next chunk, or None at the end. Call it after `is_ready` has said yes."""
        entry = self._entry
        if entry is None or (self._end_frame is not None and entry.first_frame >= self._end_frame):
            self.finished = True
            return None
        self._number = entry.number
        return entry

    def read(self, entry: ChunkEntry) -> Chunk:
        return self._store.chunk(entry)

    def mark_damaged(self, entry: ChunkEntry) -> None:
        if self._end_frame is None:  # an export changes nothing
            with suppress(sqlite3.Error):  # `check` finds it too
                self._progress.mark_damaged(self._recording, entry)


class Playback(ChunkWalk):
    def __init__(
        self,
        store: StoreReader,
        recording: Recording,
        decoder: Decoder,
        *,
        first_frame: int = 0,
        end_frame: int | None = None,
    ) -> None:
        super().__init__(store, recording, first_frame, end_frame)
        self._restoration = Restoration(recording.hello, decoder, first_frame)

    def advance(self) -> Iterator[RestoredFrame]:
        """The frames that are due with the next chunk. Call it after `is_ready` has said yes."""
        if (entry := self.step()) is None:
            yield from self._restoration.flush()
            return
        try:
            yield from self._restoration.add(self.read(entry))
        except ProtocolError as error:
            self.mark_damaged(entry)
            yield from self._restoration.lose(entry.end_frame, str(error))

    def drain(self) -> Iterator[RestoredFrame]:
        return self._restoration.drain()


def frame_by_frame(playback: Playback) -> Iterator[RestoredFrame | None]:
    """Yields None whenever it would have to wait for a chunk."""
    while not playback.finished:
        if playback.is_ready():
            yield from playback.advance()
        else:
            yield from playback.drain()
            yield None
