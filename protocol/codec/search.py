"""Finds motion vectors: a few likely ones, a short descent, then a guess at the fraction."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from protocol.codec.motion import MARGIN, MAX_VECTOR, clamped, expected_vector, interpolate
from protocol.codec.transforms import BLOCK
from protocol.codec.update import CELL, QUARTERS, Vectors
from protocol.lanes import (
    Number,
    cast,
    inlined,
    kernel,
    larger,
    load,
    load_rows,
    smaller,
    store,
    total,
)
from protocol.pictures import Plane

# These are sums of absolute differences over a cell, in steps.
DIFFERENCE_PER_BIT = 0.55
GOOD_ENOUGH = 28.0  # searching further would chase noise
FAR_OFF = 100.0  # then it is worth trying a ring of vectors, for motion that has just begun

STATED_BITS = 5.0
MAX_MOVES = 16
_RING = np.array([(6, 0), (4, 4), (0, 6), (-4, 4), (-6, 0), (-4, -4), (0, -6), (4, -4)])
_CELL_PIXELS = CELL * CELL
_REACH = MAX_VECTOR // QUARTERS - 1


@inlined
def _difference(cell: Plane, other: Plane, at: int) -> Number:
    ours, theirs = load(cell, 0, _CELL_PIXELS), load_rows(other, at, other.shape[1], CELL, CELL)
    # In bytes: widening first would get hoisted out of the search, and be five times slower.
    return total(cast(larger(ours, theirs) - smaller(ours, theirs), np.int32))


@inlined
def _at_whole(cell: Plane, reference: Plane, top: int, left: int) -> Number:
    """How much a cell differs from the reference at a position in whole pixels."""
    height, width = reference.shape
    return _difference(cell, reference, clamped(top, height) * width + clamped(left, width))


@inlined
def _fraction(before: int, best: int, after: int) -> int:
    """Where a V through three differences has its tip, in quarters from the middle one."""
    rise = max(before, after) - best
    return min(max(round(2 * (before - after) / rise), -2), 2) if rise > 0 else 0


@inlined
def _search(
    cell: Plane, reference: Plane, top: int, left: int, best: int, starts: NDArray[np.int64]
) -> tuple[int, int]:
    """Descends from the best of `starts`, or from no motion, whose difference is `best`."""
    x = y = west = east = north = south = 0
    for index in range(len(starts)):
        start_x, start_y = starts[index, 0], starts[index, 1]
        if (start_x != x or start_y != y) and max(abs(start_x), abs(start_y)) < _REACH:
            difference = _at_whole(cell, reference, top + start_y, left + start_x)
            if difference < best:
                best, x, y = difference, start_x, start_y
    for _ in range(MAX_MOVES):
        west = _at_whole(cell, reference, top + y, left + x - 1)
        east = _at_whole(cell, reference, top + y, left + x + 1)
        north = _at_whole(cell, reference, top + y - 1, left + x)
        south = _at_whole(cell, reference, top + y + 1, left + x)
        lowest = min(west, east, north, south)
        if lowest >= best or max(abs(x), abs(y)) >= _REACH:
            break
        best = lowest
        if lowest == min(west, east):
            x += -1 if lowest == west else 1
        else:
            y += -1 if lowest == north else 1
    return x * QUARTERS + _fraction(west, best, east), y * QUARTERS + _fraction(north, best, south)


@kernel
def find_vectors(
    source: NDArray[np.uint8],
    reference: Plane,
    changed: NDArray[np.bool_],
    earlier: Vectors,
    steps: NDArray[np.float32],
    vectors: Vectors,
) -> float:
    """Fills `vectors`, which are zeros, in the `changed` luma blocks. Returns about their bits.

    `source` is the plane, block by block. `earlier` are the last frame's vectors.
    """
    (rows, columns, _), all_bits = earlier.shape, 0.0
    cell, moved = np.empty((CELL, CELL), np.uint8), np.empty((CELL, CELL), np.uint8)
    scratch = np.empty((CELL + 3, CELL), np.uint8)
    starts = np.empty((4 + len(_RING), 2), np.int64)
    for index in range(len(_RING)):
        starts[4 + index, 0], starts[4 + index, 1] = _RING[index, 0], _RING[index, 1]
    for row in range(rows):
        for column in range(columns):
            index = row // 2 * (columns // 2) + column // 2
            if not changed[index]:
                continue
            top, left, step = MARGIN + row * CELL, MARGIN + column * CELL, steps[index]
            at = (index * BLOCK + row % 2 * CELL) * BLOCK + column % 2 * CELL
            store(cell, 0, load_rows(source, at, BLOCK, CELL, CELL))
            still = _at_whole(cell, reference, top, left)
            expected_x = expected_vector(vectors, row, column, 0)
            expected_y = expected_vector(vectors, row, column, 1)
            lowest, x, y, bits = np.float64(still), expected_x, expected_y, 0.0
            for searching in (False, True):
                if searching:
                    if lowest < GOOD_ENOUGH * step:
                        break
                    for axis in range(2):
                        starts[0, axis] = vectors[row, max(column - 1, 0), axis] + 2 >> 2
                        starts[1, axis] = vectors[max(row - 1, 0), column, axis] + 2 >> 2
                        starts[2, axis] = earlier[row, column, axis] + 2 >> 2
                        starts[3, axis] = earlier[min(row + 1, rows - 1), column, axis] + 2 >> 2
                    tried = starts[: len(starts) if lowest > FAR_OFF * step else 4]
                    x, y = _search(cell, reference, top, left, still, tried)
                    spread = (1.0 + abs(x - expected_x)) * (1 + abs(y - expected_y))
                    bits = STATED_BITS + 2 * np.log2(spread)
                if x == 0 and y == 0:
                    continue
                interpolate(reference, top * 8 + 2 * y, left * 8 + 2 * x, CELL, scratch, moved, 0)
                cost = _difference(cell, moved, 0) + DIFFERENCE_PER_BIT * step * bits
                if cost < lowest:
                    lowest, all_bits = cost, all_bits + bits + 0.5
                    vectors[row, column, 0], vectors[row, column, 1] = x, y
    return all_bits
