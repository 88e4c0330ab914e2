"""A chunk's payload as the range coder's stream, and back."""

from __future__ import annotations

import numpy as np

from protocol.codec import range_coder
from protocol.codec.range_coder import FIRST_WORD, POSITION, Stream
from protocol.errors import ProtocolError


class PayloadWriter:
    def __init__(self) -> None:
        self._stream = range_coder.for_writing()

    def with_room_for(self, values: int) -> Stream:
        used = int(self._stream[POSITION])
        if used + values >= len(self._stream):  # a value takes less than a word
            before, self._stream = self._stream, np.empty(2 * (used + values), np.int64)
            self._stream[:used] = before[:used]
        return self._stream

    @property
    def size_bytes(self) -> int:
        return (int(self._stream[POSITION]) - FIRST_WORD) * 4

    def take_bytes(self) -> bytes:
        """Ends the payload, and starts the next."""
        words = np.empty(self.size_bytes // 4 + 1, np.uint32)
        range_coder.finish(self._stream, words)
        self._stream[:FIRST_WORD] = range_coder.for_writing()
        return words.astype("<u4", copy=False).tobytes()


class PayloadReader:
    def __init__(self, payload: bytes) -> None:
        if len(payload) % 4 or not payload:
            raise ProtocolError("the coded measurements are cut short")
        self.stream = range_coder.for_reading(np.frombuffer(payload, "<u4"))

    def check(self) -> None:
        """Raises ProtocolError if no writer wrote what has been read."""
        if self.stream[range_coder.CORRUPT]:
            raise ProtocolError("the coded measurements are corrupt or cut short")
