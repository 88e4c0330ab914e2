"""Moves the cells of a reference plane along motion vectors, in integers, alike at both ends."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from protocol.codec.layout import LEARNED_BLOCK
from protocol.codec.update import CELL, Vectors
from protocol.lanes import cast, filled, inlined, kernel, load, store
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


@inlined
def clamped(position: int, extent: int) -> int:
    """The nearest position from which a cell and its filter taps lie inside the plane."""
    return min(max(position, 2), extent - CELL - 3)


@inlined
def _filter(
    source: Plane, at: int, gap: int, eighth: int, rows: int, target: Plane, to: int
) -> None:
    """Fills `rows` of `target` from `to`, each pixel from four in `source` that are `gap` apart."""
    first, second = _TAPS[eighth, 0], _TAPS[eighth, 1]
    third, fourth = _TAPS[eighth, 2], _TAPS[eighth, 3]
    for row in range(rows):
        start = at + row * source.shape[1]
        sums = cast(load(source, start - gap, CELL), np.int16) * first + 32
        sums += cast(load(source, start, CELL), np.int16) * second
        sums += cast(load(source, start + gap, CELL), np.int16) * third
        sums += cast(load(source, start + 2 * gap, CELL), np.int16) * fourth
        store(target, to + row * CELL, sums >> 6)


@inlined
def interpolate(
    reference: Plane, y8: int, x8: int, rows: int, scratch: Plane, target: Plane, to: int
) -> None:
    """Fills `rows` of `target`, 16 wide, from a position in eighths of a pixel."""
    height, width = reference.shape
    at = clamped(y8 >> 3, height) * width + clamped(x8 >> 3, width)
    if x8 & 7 and y8 & 7:
        _filter(reference, at - width, 1, x8 & 7, rows + 3, scratch, 0)
        _filter(scratch, CELL, CELL, y8 & 7, rows, target, to)
    else:
        _filter(reference, at, 1 if x8 & 7 else width, (x8 | y8) & 7, rows, target, to)


@kernel
def move_cells(
    reference: Plane, vectors: Vectors, halvings: int, moved: NDArray[np.bool_], first: int
) -> None:
    """Moves the plane in place and marks the blocks that this touches, counting from `first`.

    Chroma has one halving.
    """
    size, eighths, width = CELL >> halvings, 2 >> halvings, reference.shape[1]
    block = LEARNED_BLOCK
    scratch = np.empty((CELL + 3, CELL), np.uint8)
    cells = np.empty((vectors.size // 2 * size, CELL), np.uint8)
    starts, count = np.empty(vectors.size // 2, np.int64), 0
    for row in range(vectors.shape[0]):
        first_block = first + row * size // block * ((width - 2 * MARGIN) // block)
        for column in range(vectors.shape[1]):
            dx, dy = vectors[row, column, 0], vectors[row, column, 1]
            if dx or dy:
                top, left = MARGIN + row * size, MARGIN + column * size
                y8, x8 = top * 8 + dy * eighths, left * 8 + dx * eighths
                interpolate(reference, y8, x8, size, scratch, cells, count * size * CELL)
                moved[first_block + column * size // block] = True
                starts[count], count = top * width + left, count + 1
    for cell in range(count):  # only now, when every cell has been read
        for y in range(size):
            at, to = (cell * size + y) * CELL, starts[cell] + y * width
            if halvings:
                store(reference, to, load(cells, at, 8))
            else:
                store(reference, to, load(cells, at, 16))


@inlined
def refresh_margin(reference: Plane) -> None:
    height, width = reference.shape
    for y in range(MARGIN, height - MARGIN):
        store(reference, y * width, filled(reference[y, MARGIN], MARGIN))
        store(reference, (y + 1) * width - MARGIN, filled(reference[y, -MARGIN - 1], MARGIN))
    for y in range(MARGIN):
        for x in range(0, width, MARGIN):
            store(reference, y * width + x, load(reference, MARGIN * width + x, MARGIN))
            lowest = load(reference, (height - MARGIN - 1) * width + x, MARGIN)
            store(reference, (height - MARGIN + y) * width + x, lowest)


@inlined
def expected_vector(vectors: Vectors, row: int, column: int, axis: int) -> int:
    """The median of the cells to the left, above and above right."""
    left = vectors[row, column - 1, axis] if column else 0
    if row == 0:
        return int(left)
    above = vectors[row - 1, column, axis]
    corner = vectors[row - 1, min(column + 1, vectors.shape[1] - 1), axis]
    return int(max(min(left, above), min(max(left, above), corner)))
