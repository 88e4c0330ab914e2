"""One recording's chunks in, pictures out, stepping over what is missing or damaged."""

from __future__ import annotations

import logging
from collections.abc import Iterator

from cloud.decoders import Decoder
from cloud.reconstruction import Reconstruction, RestoredFrame
from protocol.chunks import ChunkDecoder
from protocol.errors import ProtocolError
from protocol.messages import Chunk, Hello
from protocol.sensing.operators import operator_from_bytes

log = logging.getLogger(__name__)


class Restoration:
    """`hello` holds its operator. No frame before `first_frame` is missed or given."""

    def __init__(self, hello: Hello, decoder: Decoder, first_frame: int = 0) -> None:
        self._camera = hello.camera
        self._chunks = ChunkDecoder(hello, operator_from_bytes(hello.operator or b""))
        self._reconstruction = Reconstruction(decoder)
        self._first_frame = self._next_frame = first_frame
        self._in_gap = False

    def add(self, chunk: Chunk) -> Iterator[RestoredFrame]:
        """The frames that are due. If it is corrupt, ProtocolError follows them."""
        return self._wanted(self._add(chunk))

    def lose(self, end_frame: int, cause: str) -> Iterator[RestoredFrame]:
        """Gives up on the frames before `end_frame` that have not come."""
        if end_frame <= self._next_frame:
            return
        if not self._in_gap:
            log.warning(
                "%s: frames from %d to a key frame are lost: %s",
                self._camera,
                self._next_frame,
                cause,
            )
        self._next_frame, self._in_gap = end_frame, True
        yield from self.flush()

    def drain(self) -> Iterator[RestoredFrame]:
        """The frames that were released and are still being restored."""
        return self._wanted(self._reconstruction.drain())

    def flush(self) -> Iterator[RestoredFrame]:
        return self._wanted(self._reconstruction.flush())

    def _wanted(self, frames: Iterator[RestoredFrame]) -> Iterator[RestoredFrame]:
        return (frame for frame in frames if frame.notes.index >= self._first_frame)

    def _add(self, chunk: Chunk) -> Iterator[RestoredFrame]:
        yield from self.lose(chunk.first_frame, "their chunks are not in the store")
        if not self._chunks.can_decode(chunk):
            yield from self.lose(chunk.end_frame, "they build on a missing chunk")
            return
        try:
            for frame in self._chunks.decode(chunk):
                self._next_frame = max(self._next_frame, frame.notes.index + 1)
                self._in_gap = False
                yield from self._reconstruction.add(frame)
        except ProtocolError as error:
            yield from self.lose(chunk.end_frame, str(error))
            yield from self.flush()
            raise
