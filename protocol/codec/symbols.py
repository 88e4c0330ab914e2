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

_Categorical = constriction.stream.model.Categorical
_UNIFORM = constriction.stream.model.Uniform()


@njit(cache=True, nogil=True)
def _group(
    contexts: NDArray[np.uint8], symbols: Symbols, rows: int
) -> tuple[Symbols, NDArray[np.int64]]:
    """The symbols in a stable order of context, and (context, start, stop) for each that occurs."""
    free = np.zeros(rows, np.int64)
    for context in contexts:
        free[context] += 1
    groups, used, start = np.empty((rows, 3), np.int64), 0, 0
    for context in range(rows):
        stop = start + free[context]
        groups[used, 0], groups[used, 1], groups[used, 2] = context, start, stop
        used += stop > start
        free[context], start = start, stop
    grouped = np.empty(len(symbols), np.int32)
    for index, context in enumerate(contexts):
        grouped[free[context]] = symbols[index]
        free[context] += 1
    return grouped, groups[:used]


@njit(cache=True, nogil=True)
def _ungroup_and_learn(
    grouped: Symbols,
    groups: NDArray[np.int64],
    contexts: NDArray[np.uint8],
    symbols: Symbols,
    table: Table,
) -> None:
    taken = np.empty(len(table), np.int64)
    seen = np.empty(table.shape[1], np.int64)
    for group in range(len(groups)):
        context = groups[group, 0]
        taken[context], seen[:], total = groups[group, 1], 0, 0.0
        for index in range(groups[group, 1], groups[group, 2]):
            seen[grouped[index]] += 1
        for symbol in range(len(seen)):
            table[context, symbol] += seen[symbol] * COUNTS_PER_SYMBOL
            total += table[context, symbol]
        if total > _FORGET_AT:
            for symbol in range(len(seen)):
                table[context, symbol] = (
                    int(table[context, symbol]) * _FORGET_AT // int(2 * total) + 1
                )
    for index, context in enumerate(contexts):
        symbols[index] = grouped[taken[context]]
        taken[context] += 1


class SymbolCoder(ABC):
    def code(self, table: Table, contexts: NDArray[np.uint8], symbols: Symbols) -> None:
        """Codes each symbol under its context's row of `table`, which then learns from them."""
        grouped, groups = _group(contexts, symbols, len(table))
        for context, start, stop in groups.tolist():
            self._code(grouped[start:stop], _Categorical(table[context], perfect=False))
        _ungroup_and_learn(grouped, groups, contexts, symbols, table)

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
