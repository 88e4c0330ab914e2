"""Moves the cells of a reference plane along motion vectors, in integers, alike at both ends."""

from __future__ import annotations

import numpy as np
from numba import njit
from numpy.typing import NDArray

from protocol.codec.lanes import LANES, blend
from protocol.codec.update import CELL, Vectors
from protocol.pictures import Plane

MARGIN = 32  # around a reference plane, repeating its edge
MAX_VECTOR = 2047

# Cubic interpolation at each eighth of a pixel.
_TAPS = np.array(
    [
        (0, 64, 0, 0), (-4, 62, 6, 0), (-6, 56, 16, -2), (-7, 48, 27, -4),
        (-6, 38, 38, -6), (-4, 27, 48, -7), (-2, 16, 56, -6), (0, 6, 62, -4),
    ]
)  # fmt: skip


@njit(inline="always")
def clamped(position: int, extent: int) -> int:
    """The nearest position from which a cell and its filter taps lie inside the plane."""
    return min(max(position, 2), extent - LANES - 3)


@njit(cache=True, nogil=True)
def interpolate(
    reference: Plane, y8: int, x8: int, rows: int, scratch: NDArray[np.int16], target: Plane
) -> None:
    """Fills `rows` of `target`, 16 wide, from a position in eighths of a pixel."""
    height, width = reference.shape
    start = (clamped(y8 >> 3, height) - 1) * width + clamped(x8 >> 3, width) - 1
    x, y = x8 & 7, y8 & 7
    across = (_TAPS[x, 0], _TAPS[x, 1], _TAPS[x, 2], _TAPS[x, 3])
    down = (_TAPS[y, 0], _TAPS[y, 1], _TAPS[y, 2], _TAPS[y, 3])
    for row in range(rows + 3):
        blend(scratch, row * LANES, reference, start + row * width, 1, across)
    for row in range(rows):
        blend(target, row * LANES, scratch, row * LANES, LANES, down)


@njit(cache=True, nogil=True)
def move_cells(
    reference: Plane, vectors: Vectors, halvings: int, block: int, moved: NDArray[np.bool_]
) -> None:
    """Moves the plane in place and marks the blocks that this touches. Chroma has one halving."""
    size, eighths = CELL >> halvings, 2 >> halvings
    columns = (reference.shape[1] - 2 * MARGIN) // block
    scratch = np.empty((CELL + 3) * LANES, np.int16)
    cells = np.empty((vectors.shape[0], vectors.shape[1], size, LANES), np.uint8)
    for writing in (False, True):  # every cell is read before any is overwritten
        for row in range(vectors.shape[0]):
            for column in range(vectors.shape[1]):
                dx, dy = vectors[row, column, 0], vectors[row, column, 1]
                if dx == 0 and dy == 0:
                    continue
                top, left = MARGIN + row * size, MARGIN + column * size
                cell = cells[row, column]
                if not writing:
                    y8, x8 = top * 8 + dy * eighths, left * 8 + dx * eighths
                    interpolate(reference, y8, x8, size, scratch, cell)
                    continue
                moved[row * size // block * columns + column * size // block] = True
                for y in range(size):
                    line = reference[top + y, left : left + size]
                    for x in range(size):
                        line[x] = cell[y, x]


def refresh_margin(reference: Plane) -> None:
    reference[:, :MARGIN] = reference[:, MARGIN, None]
    reference[:, -MARGIN:] = reference[:, -MARGIN - 1, None]
    reference[:MARGIN], reference[-MARGIN:] = reference[MARGIN], reference[-MARGIN - 1]


@njit(inline="always")
def expected_vector(vectors: Vectors, row: int, column: int, axis: int) -> int:
    """The median of the cells to the left, above and above right."""
    left = vectors[row, column - 1, axis] if column else 0
    if row == 0:
        return int(left)
    above = vectors[row - 1, column, axis]
    corner = vectors[row - 1, min(column + 1, vectors.shape[1] - 1), axis]
    return int(max(min(left, above), min(max(left, above), corner)))
