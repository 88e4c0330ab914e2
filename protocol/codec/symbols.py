"""Writers and readers of a chunk's payload.

They share one interface, so the format is walked by one piece of code: `code` reads its `values`
when writing and fills them when reading.
"""

from __future__ import annotations

import numpy as np

from protocol.codec import range_coder
from protocol.codec.range_coder import FIRST_WORD, POSITION, Stream, Table, Values
from protocol.errors import ProtocolError


class SymbolCoder:
    _stream: Stream

    def stream(self, values: int) -> Stream:
        """For a kernel that codes at most so many values."""
        return self._stream

    def code(self, table: Table, rows: Values, values: Values, *, signed: bool = False) -> None:
        """Codes each value under its row of `table`, which then learns from them."""
        range_coder.code_and_learn(self.stream(len(values)), table, rows, values, signed)


class SymbolWriter(SymbolCoder):
    def __init__(self) -> None:
        self._stream = range_coder.for_writing()

    def stream(self, values: int) -> Stream:
        used = self._stream[POSITION]
        if used + values >= len(self._stream):  # a value takes less than a word
            before, self._stream = self._stream, np.empty(2 * used + values, np.int64)
            self._stream[:used] = before[:used]
        return self._stream

    @property
    def size_bytes(self) -> int:
        return int(self._stream[POSITION] - FIRST_WORD) * 4

    def to_bytes(self) -> bytes:
        words = np.empty(self._stream[POSITION] - FIRST_WORD + 1, np.uint32)
        range_coder.finish(self._stream, words)
        return words.astype("<u4", copy=False).tobytes()


class SymbolReader(SymbolCoder):
    def __init__(self, payload: bytes) -> None:
        if len(payload) % 4 or not payload:
            raise ProtocolError("the coded measurements are cut short")
        self._stream = range_coder.for_reading(np.frombuffer(payload, "<u4"))

    def check(self) -> None:
        """Raises ProtocolError if no writer wrote what has been read."""
        if self._stream[range_coder.CORRUPT]:
            raise ProtocolError("the coded measurements are corrupt or cut short")
