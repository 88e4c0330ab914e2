"""Entropy coding of one small number for each square of some grids."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from protocol.codec.range_coder import Table, Values
from protocol.codec.symbols import SymbolCoder
from protocol.lanes import kernel

OWN_CLASSES, AROUND_CLASSES = 4, 6
CONTEXTS = 2 * OWN_CLASSES * AROUND_CLASSES

Grids = tuple[tuple[int, int], ...]


@lru_cache(maxsize=16)
def _chessboard(grids: Grids) -> list[NDArray[np.uint32]]:
    """For each colour, a row for each of its squares: that square, then its four neighbours."""
    around, colours, first = [], [], 0
    for grid in grids:
        numbers = np.pad(first + np.arange(grid[0] * grid[1]).reshape(grid), 1, mode="reflect")
        sides = (numbers[:-2, 1:-1], numbers[2:, 1:-1], numbers[1:-1, :-2], numbers[1:-1, 2:])
        around.append(np.stack([numbers[1:-1, 1:-1], *sides], -1).reshape(-1, 5))
        colours.append(np.indices(grid).sum(0).ravel() % 2)
        first += grid[0] * grid[1]
    colour, squares = np.concatenate(colours), np.concatenate(around).astype(np.uint32)
    return [squares[colour == c] for c in (0, 1)]


@kernel
def _gather(
    squares: NDArray[np.uint32],
    known: NDArray[np.uint8],
    given: NDArray[np.uint8],
    classes: NDArray[np.uint8],
    contexts: Values,
    symbols: Values,
) -> None:
    for index in range(len(squares)):
        own, around = squares[index, 0], 0
        for side in range(1, 5):
            around += known[squares[index, side]]
        contexts[index], symbols[index] = classes[known[own], around], given[own]


@kernel
def _keep(squares: NDArray[np.uint32], known: NDArray[np.uint8], symbols: Values) -> None:
    for index in range(len(squares)):
        known[squares[index, 0]] = symbols[index]


class GridModel:
    """A square's context is its own last value and the latest of its four neighbours.

    Black squares go first, so that the white ones know this frame's neighbours.
    """

    def __init__(self, grids: Grids, own_from: Sequence[int], around_from: Sequence[int]) -> None:
        self.values = np.zeros(sum(rows * columns for rows, columns in grids), np.uint8)
        self._board = _chessboard(grids)
        own = np.searchsorted(own_from, np.arange(32), "right")[:, None]
        around = np.searchsorted(around_from, np.arange(4 * 32), "right")
        self._classes = [(2 * (own + around * OWN_CLASSES) + c).astype(np.uint8) for c in (0, 1)]

    def code(self, coder: SymbolCoder, table: Table, values: NDArray[np.uint8]) -> None:
        """Leaves what was written or read in `self.values`."""
        for squares, classes in zip(self._board, self._classes, strict=True):
            contexts, symbols = np.empty((2, len(squares)), np.int16)
            _gather(squares, self.values, values, classes, contexts, symbols)
            coder.code(table, contexts, symbols)
            _keep(squares, self.values, symbols)
