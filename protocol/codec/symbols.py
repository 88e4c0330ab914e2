"""Range coding of symbols under adaptive tables, through constriction.

The writer and the reader share one interface, so the format is walked by one piece of code:
`code` reads its `symbols` when writing and fills them when reading.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

import constriction
import numpy as np
from numba import njit
from numpy.typing import NDArray

from protocol.errors import ProtocolError

Symbols = NDArray[np.int32]
# One row of counts for each context. They are whole numbers, so every machine gets the same model.
Table = NDArray[np.float64]

COUNTS_PER_SYMBOL = 32
_FORGET_AT = COUNTS_PER_SYMBOL * 8192

_models = constriction.stream.model
_UNIFORM = _models.Uniform()


@njit(cache=True, nogil=True)
def _group(contexts: NDArray[np.uint8], rows: int) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """A stable counting sort: the order, and where each context starts in it."""
    starts = np.zeros(rows + 1, np.int64)
    for context in contexts:
        starts[context + 1] += 1
    starts = np.cumsum(starts)
    order, free = np.empty(len(contexts), np.int32), starts.copy()
    for index, context in enumerate(contexts):
        order[free[context]] = index
        free[context] += 1
    return order, starts


@njit(cache=True, nogil=True)
def _learn(table: Table, contexts: NDArray[np.uint8], symbols: Symbols) -> None:
    for index, context in enumerate(contexts):
        table[context, symbols[index]] += COUNTS_PER_SYMBOL
    for counts in table:
        while counts.sum() > _FORGET_AT:
            for symbol in range(len(counts)):
                counts[symbol] = (counts[symbol] + 1) // 2


class SymbolCoder(ABC):
    def code(self, table: Table, contexts: NDArray[np.uint8], symbols: Symbols) -> None:
        """Codes each symbol under its context's row of `table`, which then learns from them."""
        order, starts = _group(contexts, len(table))
        grouped, bounds = symbols[order], starts.tolist()
        for counts, start, stop in zip(table, bounds, bounds[1:], strict=False):
            if start < stop:
                self._code(grouped[start:stop], _models.Categorical(counts, perfect=False))
        symbols[order] = grouped
        _learn(table, contexts, symbols)

    def code_uniform(self, sizes: Symbols, symbols: Symbols) -> None:
        """Codes symbols whose values, 0 to `sizes` - 1, are all equally likely."""
        if len(symbols):
            self._code(symbols, _UNIFORM, sizes)

    @abstractmethod
    def _code(self, symbols: Symbols, model: Any, *parameters: Symbols) -> None: ...


class SymbolWriter(SymbolCoder):
    def __init__(self) -> None:
        self._encoder = constriction.stream.queue.RangeEncoder()

    def _code(self, symbols: Symbols, model: Any, *parameters: Symbols) -> None:
        self._encoder.encode(symbols, model, *parameters)

    @property
    def size_bytes(self) -> int:
        return int(self._encoder.num_words()) * 4

    def to_bytes(self) -> bytes:
        return bytes(self._encoder.get_compressed().astype("<u4").tobytes())


class SymbolReader(SymbolCoder):
    def __init__(self, payload: bytes) -> None:
        if len(payload) % 4:
            raise ProtocolError("the coded measurements are cut short")
        words = np.frombuffer(payload, "<u4").astype(np.uint32)
        self._decoder = constriction.stream.queue.RangeDecoder(words)

    def _code(self, symbols: Symbols, model: Any, *parameters: Symbols) -> None:
        try:
            symbols[:] = self._decoder.decode(model, *(parameters or (len(symbols),)))
        except AssertionError as error:  # how constriction reports words that no encoder wrote
            raise ProtocolError("the coded measurements are corrupt") from error
