"""Finds motion vectors: a few likely ones, a short descent, then a guess at the fraction."""

from __future__ import annotations

import numpy as np
from numba import njit
from numpy.typing import NDArray

from protocol.codec.lanes import LANES, distance
from protocol.codec.motion import MARGIN, MAX_VECTOR, clamped, expected_vector, interpolate
from protocol.codec.update import CELL, QUARTERS, Vectors
from protocol.pictures import Plane

# These are sums of absolute differences over a cell, in steps.
DIFFERENCE_PER_BIT = 0.55
GOOD_ENOUGH = 28.0  # searching further would chase noise
FAR_OFF = 100.0  # then it is worth trying a ring of vectors, for motion that has just begun

STATED_BITS = 5.0
MAX_MOVES = 16
_RING = np.array([(6, 0), (4, 4), (0, 6), (-4, 4), (-6, 0), (-4, -4), (0, -6), (4, -4)])
_REACH = MAX_VECTOR // QUARTERS - 1


@njit(inline="always")
def _difference(source: Plane, top: int, left: int, other: Plane, at: int) -> int:
    total = 0
    for row in range(CELL):
        total += distance(
            source, (top + row) * source.shape[1] + left, other, at + row * other.shape[1]
        )
    return total


@njit(cache=True, nogil=True)
def _at_whole(source: Plane, reference: Plane, top: int, left: int, x: int, y: int) -> int:
    """How much a cell differs from the reference under a vector in whole pixels."""
    height, width = reference.shape
    at = clamped(MARGIN + top + y, height) * width + clamped(MARGIN + left + x, width)
    return _difference(source, top, left, reference, at)


@njit(inline="always")
def _fraction(before: int, best: int, after: int) -> int:
    """Where a V through three differences has its tip, in quarters from the middle one."""
    rise = max(before, after) - best
    return min(max(round(2 * (before - after) / rise), -2), 2) if rise > 0 else 0


@njit(cache=True, nogil=True)
def _search(
    source: Plane, reference: Plane, top: int, left: int, best: int, starts: NDArray[np.int64]
) -> tuple[int, int]:
    """Descends from the best of `starts`, or from no motion, whose difference is `best`."""
    x = y = west = east = north = south = 0
    for index in range(len(starts)):
        start_x, start_y = starts[index, 0], starts[index, 1]
        if (start_x != x or start_y != y) and max(abs(start_x), abs(start_y)) < _REACH:
            difference = _at_whole(source, reference, top, left, start_x, start_y)
            if difference < best:
                best, x, y = difference, start_x, start_y
    for _ in range(MAX_MOVES):
        west = _at_whole(source, reference, top, left, x - 1, y)
        east = _at_whole(source, reference, top, left, x + 1, y)
        north = _at_whole(source, reference, top, left, x, y - 1)
        south = _at_whole(source, reference, top, left, x, y + 1)
        lowest = min(west, east, north, south)
        if lowest >= best or max(abs(x), abs(y)) >= _REACH:
            break
        best = lowest
        if lowest == min(west, east):
            x += -1 if lowest == west else 1
        else:
            y += -1 if lowest == north else 1
    return x * QUARTERS + _fraction(west, best, east), y * QUARTERS + _fraction(north, best, south)


@njit(cache=True, nogil=True)
def find_vectors(
    source: Plane,
    reference: Plane,
    changed: NDArray[np.bool_],
    block: int,
    earlier: Vectors,
    steps: NDArray[np.float32],
) -> tuple[Vectors, float]:
    """Vectors for the cells of the `changed` luma blocks, and about how many bits they take.

    `earlier` are the last frame's vectors.
    """
    rows, columns = earlier.shape[:2]
    vectors, all_bits = np.zeros((rows, columns, 2), np.int16), 0.0
    scratch, moved = np.empty((CELL + 3) * LANES, np.int16), np.empty((CELL, LANES), np.uint8)
    starts = np.empty((4 + len(_RING), 2), np.int64)
    for index in range(len(_RING)):
        starts[4 + index, 0], starts[4 + index, 1] = _RING[index, 0], _RING[index, 1]
    for row in range(rows):
        for column in range(columns):
            top, left = row * CELL, column * CELL
            index = top // block * (source.shape[1] // block) + left // block
            if not changed[index]:
                continue
            step = steps[index]
            still = _at_whole(source, reference, top, left, 0, 0)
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
                    x, y = _search(source, reference, top, left, still, tried)
                    spread = (1.0 + abs(x - expected_x)) * (1 + abs(y - expected_y))
                    bits = STATED_BITS + 2 * np.log2(spread)
                if x == 0 and y == 0:
                    continue
                y8, x8 = (MARGIN + top) * 8 + 2 * y, (MARGIN + left) * 8 + 2 * x
                interpolate(reference, y8, x8, CELL, scratch, moved)
                cost = _difference(source, top, left, moved, 0) + DIFFERENCE_PER_BIT * step * bits
                if cost < lowest:
                    lowest, all_bits = cost, all_bits + bits + 0.5
                    vectors[row, column, 0], vectors[row, column, 1] = x, y
    return vectors, all_bits
