"""Entropy coding of one small number for each square of some grids.

A square's context is its own last value and the latest of its four neighbours. Black squares go
first, so that the white ones know this frame's neighbours.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from protocol.codec.range_coder import SYMBOLS, Stream, Table, code_and_learn
from protocol.lanes import kernel

OWN_CLASSES, AROUND_CLASSES = 4, 6
CONTEXTS = 2 * OWN_CLASSES * AROUND_CLASSES

Shapes = tuple[tuple[int, int], ...]


class Grid(NamedTuple):
    values: NDArray[np.uint8]  # as last coded
    squares: NDArray[np.uint32]  # each row is a square, then its neighbours
    blacks: int
    classes: NDArray[np.uint8]  # by a square's own value and the sum of its neighbours'

    @classmethod
    def of(cls, shapes: Shapes, own_from: Sequence[int], around_from: Sequence[int]) -> Grid:
        squares, blacks = _chessboard(shapes)
        own = np.searchsorted(own_from, np.arange(SYMBOLS), "right")[:, None]
        around = np.searchsorted(around_from, np.arange(4 * SYMBOLS), "right")
        classes = (own + around * OWN_CLASSES).astype(np.uint8)
        return cls(np.zeros(len(squares), np.uint8), squares, blacks, classes)


@lru_cache(maxsize=16)
def _chessboard(shapes: Shapes) -> tuple[NDArray[np.uint32], int]:
    around, colours, first = [], [], 0
    for shape in shapes:
        numbers = np.pad(first + np.arange(shape[0] * shape[1]).reshape(shape), 1, mode="reflect")
        sides = (numbers[:-2, 1:-1], numbers[2:, 1:-1], numbers[1:-1, :-2], numbers[1:-1, 2:])
        around.append(np.stack([numbers[1:-1, 1:-1], *sides], -1).reshape(-1, 5))
        colours.append(np.indices(shape).sum(0).ravel() % 2)
        first += shape[0] * shape[1]
    colour, squares = np.concatenate(colours), np.concatenate(around).astype(np.uint32)
    return squares[colour.argsort(kind="stable")], int((colour == 0).sum())


@kernel
def code_grid(stream: Stream, table: Table, grid: Grid, given: NDArray[np.uint8]) -> None:
    """Leaves what was written or read in the grid's values."""
    known, classes = grid.values, grid.classes
    for colour in range(2):
        squares = grid.squares[grid.blacks :] if colour else grid.squares[: grid.blacks]
        rows, symbols = np.empty(len(squares), np.int16), np.empty(len(squares), np.int16)
        for index in range(len(squares)):
            own, around = squares[index, 0], np.uint32(0)
            for side in range(1, 5):
                around += known[squares[index, side]]
            rows[index], symbols[index] = 2 * classes[known[own], around] + colour, given[own]
        code_and_learn(stream, table, rows, symbols, np.False_)
        for index in range(len(squares)):
            known[squares[index, 0]] = symbols[index]
