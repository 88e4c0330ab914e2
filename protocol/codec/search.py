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
    filled,
    inlined,
    kernel,
    larger,
    load,
    load_rows,
    pair_products,
    prefetch,
    smaller,
    store,
    total,
)
from protocol.pictures import Plane

# These are a cell's roughness, in steps.
ROUGHNESS_PER_BIT = 0.024
GOOD_ENOUGH = 2.0  # searching further would chase noise
FAR_OFF = 9.0  # then it is worth trying a ring of vectors, for motion that has just begun

MEAN_FORGIVEN = 0.9  # a change of brightness is cheaper to send than to chase along a gradient
STATED_BITS = 6.0
MAX_MOVES = 16
_RING = np.array([(6, 0), (4, 4), (0, 6), (-4, 4), (-6, 0), (-4, -4), (0, -6), (4, -4)])
_CELL_PIXELS = CELL * CELL
_REACH = MAX_VECTOR // QUARTERS - 1


@inlined
def _roughness(cell: Plane, other: Plane, at: int) -> Number:
    """The length of the difference, which judges better than the sum that the descent follows."""
    sums, squares = filled(np.int16(0), CELL), filled(np.int32(0), 8)
    for y in range(CELL):
        change = cast(load(cell, y * CELL, CELL), np.int16)
        change -= cast(load(other, at + y * other.shape[1], CELL), np.int16)
        sums, squares = sums + change, squares + pair_products(change, change)
    of_mean = total(cast(sums, np.int32)) ** 2 / _CELL_PIXELS
    return np.sqrt(np.float32(total(squares) - MEAN_FORGIVEN * of_mean))


@inlined
def _at_whole(cell: Plane, reference: Plane, top: int, left: int) -> Number:
    """The sum of a cell's absolute differences from the reference, at whole pixels."""
    height, width = reference.shape
    at = clamped(top, height) * width + clamped(left, width)
    ours, theirs = load(cell, 0, _CELL_PIXELS), load_rows(reference, at, width, CELL, CELL)
    # In bytes: widening first would get hoisted out of the search, and be far slower.
    return total(cast(larger(ours, theirs) - smaller(ours, theirs), np.int32))


@inlined
def _fraction(before: int, best: int, after: int) -> int:
    """Where a V through three differences has its tip, in quarters from the middle one."""
    rise, tilt = max(before, after) - best, 4 * (before - after)
    return (
        (tilt > rise) + (tilt > 3 * rise) - (tilt < -rise) - (tilt < -3 * rise) if rise > 0 else 0
    )


@inlined
def _search(
    cell: Plane, reference: Plane, top: int, left: int, starts: NDArray[np.int64], count: int
) -> tuple[int, int]:
    """Descends from the best of the first `count` of `starts`."""
    x = y = west = east = north = south = 0
    best = _CELL_PIXELS * 256
    for index in range(count):
        start_x, start_y = starts[index, 0], starts[index, 1]
        is_new = index == 0 or ((start_x != x or start_y != y) and (start_x != 0 or start_y != 0))
        if is_new and max(abs(start_x), abs(start_y)) < _REACH:
            difference = _at_whole(cell, reference, top + start_y, left + start_x)
            if difference < best:
                best, x, y = difference, start_x, start_y
    dx = dy = behind = 0  # the last move, and the difference at the place that it left
    for _ in range(MAX_MOVES):
        west = behind if dx > 0 else _at_whole(cell, reference, top + y, left + x - 1)
        east = behind if dx < 0 else _at_whole(cell, reference, top + y, left + x + 1)
        north = behind if dy > 0 else _at_whole(cell, reference, top + y - 1, left + x)
        south = behind if dy < 0 else _at_whole(cell, reference, top + y + 1, left + x)
        lowest = min(west, east, north, south)
        if lowest >= best or max(abs(x), abs(y)) >= _REACH:
            break
        dx = -1 if lowest == west else 1 if lowest == east else 0
        dy = 0 if dx else -1 if lowest == north else 1
        x, y, behind, best = x + dx, y + dy, best, lowest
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
    starts = np.zeros((5 + len(_RING), 2), np.int64)  # no motion, four neighbours' and the ring
    for index in range(len(_RING)):
        starts[5 + index, 0], starts[5 + index, 1] = _RING[index, 0], _RING[index, 1]
    for row in range(rows):
        for column in range(columns):
            index = row // 2 * (columns // 2) + column // 2
            if not changed[index]:
                continue
            top, left, step = MARGIN + row * CELL, MARGIN + column * CELL, steps[index]
            at = (index * BLOCK + row % 2 * CELL) * BLOCK + column % 2 * CELL
            if column % 2 == 0:
                for y in range(CELL):
                    prefetch(source, at + 2 * BLOCK * BLOCK + y * BLOCK)
                    prefetch(reference, (top + y) * reference.shape[1] + left + 3 * BLOCK)
            store(cell, 0, load_rows(source, at, BLOCK, CELL, CELL))
            lowest = _roughness(cell, reference, top * reference.shape[1] + left)
            x = expected_x = expected_vector(vectors, row, column, 0)
            y = expected_y = expected_vector(vectors, row, column, 1)
            bits = 0.0
            for searching in (False, True):
                if searching:
                    if lowest < GOOD_ENOUGH * step:
                        break
                    for axis in range(2):
                        starts[1, axis] = vectors[row, max(column - 1, 0), axis] + 2 >> 2
                        starts[2, axis] = vectors[max(row - 1, 0), column, axis] + 2 >> 2
                        starts[3, axis] = earlier[row, column, axis] + 2 >> 2
                        starts[4, axis] = earlier[min(row + 1, rows - 1), column, axis] + 2 >> 2
                    count = len(starts) if lowest > FAR_OFF * step else 5
                    x, y = _search(cell, reference, top, left, starts, count)
                    if x == expected_x and y == expected_y:
                        break
                    spread = (1 + abs(x - expected_x)) * (1 + abs(y - expected_y))
                    bits = STATED_BITS + 2 * np.log2(np.float32(spread))
                if x == 0 and y == 0:
                    continue
                interpolate(reference, top * 8 + 2 * y, left * 8 + 2 * x, CELL, scratch, moved, 0)
                cost = _roughness(cell, moved, 0) + ROUGHNESS_PER_BIT * step * bits
                if cost < lowest:
                    lowest, all_bits = cost, all_bits + bits + 0.5
                    vectors[row, column, 0], vectors[row, column, 1] = x, y
    return all_bits
