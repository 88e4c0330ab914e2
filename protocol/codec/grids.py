"""Entropy coding of one small number for each square of some grids."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from protocol.codec.symbols import SymbolCoder, Table

OWN_CLASSES, AROUND_CLASSES = 4, 6
CONTEXTS = 2 * OWN_CLASSES * AROUND_CLASSES

Grids = tuple[tuple[int, int], ...]


@lru_cache(maxsize=16)
def _chessboard(grids: Grids) -> list[tuple[NDArray[np.int64], NDArray[np.int64]]]:
    """For each colour, its squares and the four neighbours of each."""
    around, colours, first = [], [], 0
    for grid in grids:
        numbers = np.pad(first + np.arange(grid[0] * grid[1]).reshape(grid), 1, mode="reflect")
        sides = (numbers[:-2, 1:-1], numbers[2:, 1:-1], numbers[1:-1, :-2], numbers[1:-1, 2:])
        around.append(np.stack(sides).reshape(4, -1))
        colours.append(np.indices(grid).sum(0).ravel() % 2)
        first += grid[0] * grid[1]
    colour, neighbours = np.concatenate(colours), np.concatenate(around, axis=1)
    return [(np.flatnonzero(colour == c), neighbours[:, colour == c]) for c in (0, 1)]


class GridModel:
    """A square's context is its own last value and the latest of its four neighbours.

    Black squares go first, so that the white ones know this frame's neighbours.
    """

    def __init__(self, grids: Grids, own_from: Sequence[int], around_from: Sequence[int]) -> None:
        self.values = np.zeros(sum(rows * columns for rows, columns in grids), np.int32)
        self._board = _chessboard(grids)
        self._own = np.searchsorted(own_from, np.arange(256), "right").astype(np.uint8)
        around = np.searchsorted(around_from, np.arange(1024), "right")
        self._around = (around * OWN_CLASSES).astype(np.uint8)

    def code(self, coder: SymbolCoder, table: Table, values: NDArray[np.uint8]) -> None:
        """Leaves what was written or read in `self.values`."""
        for colour, (squares, neighbours) in enumerate(self._board):
            classes = self._own[self.values[squares]] + self._around[self.values[neighbours].sum(0)]
            symbols = values[squares].astype(np.int32)
            coder.code(table, classes * np.uint8(2) + np.uint8(colour), symbols)
            self.values[squares] = symbols
