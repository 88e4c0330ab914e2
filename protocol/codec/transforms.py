"""A learned operator and its split forms, forwards and backwards, in integers.

A small moving thing spreads over all of a large block's measurements. A split form measures the
block as 2x2 or 4x4 cosine transforms instead, with their rows interleaved by frequency so that
the operator's own order still runs from coarse to fine.

Each form works on the block's quadrants, with one 16x16 matrix for each half of a row or column.
The operator's own halves are the sum and the difference of a line and its mirror image, since each
of its rows is even or odd. A measurement's *place* is its row, quadrant and column, so the coarse
rows of all quadrants come first.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from protocol import bases
from protocol.codec.layout import LEARNED_BLOCK
from protocol.codec.update import SPLITS
from protocol.lanes import (
    Lanes,
    Number,
    backwards,
    cast,
    filled,
    inlined,
    interleaved,
    load,
    pair_products,
    store,
    subroutine,
    total,
    viewed,
)
from protocol.sensing.operators import Learned, Operator

BLOCK, HALF = LEARNED_BLOCK, LEARNED_BLOCK // 2
QUADRANT, PLACES = HALF * HALF, BLOCK * BLOCK
PLACES_A_ROW = 4 * HALF
Numbers = NDArray[np.int16]
Pixels = NDArray[np.uint8] | Numbers

# Bits after the point. Each is as many as int16 has room for.
_MATRIX_BITS = 14
_MIDWAY_BITS = 3
MEASUREMENT_BITS = 2
MEASUREMENT_UNIT = 0.5**MEASUREMENT_BITS  # in levels
_UNIT = 0.5 ** (_MATRIX_BITS + _MIDWAY_BITS)

# A half's matrix in the forms that the passes need. On the right of a product it is *paired*: each
# two rows are interleaved.
_PLAIN, _TRANSPOSED, _PAIRED, _TRANSPOSED_PAIRED = range(4)


@dataclass(frozen=True, eq=False)
class Transforms:
    """All are indexed by the number of halvings first."""

    matrices: Numbers  # (halves, forms, 256) each
    places: NDArray[np.uint16]  # of each measurement
    measurements: NDArray[np.uint16]  # at each place


def _paired(matrix: NDArray[np.float64]) -> NDArray[np.float64]:
    return matrix.reshape(-1, 2, HALF).swapaxes(1, 2).reshape(HALF, HALF)


@lru_cache(maxsize=8)
def of(operator: Operator) -> Transforms:
    assert isinstance(operator, Learned)
    matrices, places = [], []
    for parts in (2**halvings for halvings in range(SPLITS)):
        if parts == 1:
            basis, half_of_row = operator.basis.astype(np.float64), operator.odd_rows.astype(int)
        else:
            cosines = bases.dct_1d(BLOCK // parts)
            basis = np.einsum("fx,pq->fpqx", cosines, np.eye(parts)).reshape(BLOCK, -1)
            half_of_row = np.arange(BLOCK) % parts * 2 // parts
        halves = [basis[half_of_row == h, h * (parts > 1) * HALF :][:, :HALF] for h in (0, 1)]
        half, within = np.divmod(half_of_row.argsort(kind="stable").argsort(), HALF)
        v, u = np.divmod(operator.order, BLOCK)
        matrices.append([(m, m.T, _paired(m), _paired(m.T)) for m in halves])
        places.append(within[v] * PLACES_A_ROW + (2 * half[v] + half[u]) * HALF + within[u])
    integers = np.rint(np.array(matrices) * 2**_MATRIX_BITS).astype(np.int16)
    return Transforms(
        integers.reshape(SPLITS, 2, 4, QUADRANT),
        np.array(places, np.uint16),
        np.argsort(places).astype(np.uint16),
    )


@inlined
def _matrix(halvings: int, half: int, form: int) -> int:
    return ((halvings * 2 + half) * 4 + form) * QUADRANT


@inlined
def _pair_in_every_lane(numbers: Numbers, at: int) -> Lanes:
    return viewed(filled(total(viewed(load(numbers, at, 2), np.int32)), HALF), np.int16)


@inlined
def _two_rows(
    left: Numbers, left_at: int, stride: int, right: Numbers, right_at: int, depth: int
) -> Lanes:
    """Two rows of a product of 16x16 matrices, over the first `depth` rows of the paired one."""
    upper = lower = filled(np.int32(0), HALF)
    for row in range(0, depth, 2):
        rows = load(right, right_at + row * HALF, BLOCK)
        upper += pair_products(_pair_in_every_lane(left, left_at + row), rows)
        lower += pair_products(_pair_in_every_lane(left, left_at + stride + row), rows)
    return upper, lower


@inlined
def _two_pairs(first: Lanes, second: Lanes, paired: Numbers, at: int) -> Lanes:
    upper, lower = load(paired, at, BLOCK), load(paired, at + BLOCK, BLOCK)
    return pair_products(first, upper) + pair_products(second, lower)


@inlined
def _shifted(sums: Lanes, bits: int) -> Lanes:
    return cast(sums + (1 << bits - 1) >> bits, np.int16)


@inlined
def _halves(pixels: Pixels, y: int) -> Lanes:
    at = y * BLOCK
    return cast(load(pixels, at, HALF), np.int16), cast(load(pixels, at + HALF, HALF), np.int16)


@inlined
def _quadrant_rows(pixels: Pixels, level: int, y: int, halvings: int) -> Lanes:
    """Row `y` of each quadrant."""
    a, b = _halves(pixels, y)
    c, d = _halves(pixels, HALF + y if halvings else BLOCK - 1 - y)
    if halvings:
        return a - level, b - level, c - level, d - level
    a, b, c, d = a + c, backwards(b + d), a - c, backwards(b - d)
    return a + b - 4 * level, a - b, c + d, c - d


@inlined
def take_quadrants(pixels: Pixels, level: int, halvings: int, quadrants: Numbers) -> None:
    """The first step in transforming a block, less `level`. Each quadrant is paired."""
    for y in range(0, HALF, 2):
        upper = _quadrant_rows(pixels, level, y, halvings)
        lower = _quadrant_rows(pixels, level, y + 1, halvings)
        store(quadrants, y * HALF, interleaved(upper[0], lower[0]))
        store(quadrants, QUADRANT + y * HALF, interleaved(upper[1], lower[1]))
        store(quadrants, 2 * QUADRANT + y * HALF, interleaved(upper[2], lower[2]))
        store(quadrants, 3 * QUADRANT + y * HALF, interleaved(upper[3], lower[3]))


@inlined
def transform_down(
    quadrants: Numbers, matrices: Numbers, halvings: int, row: int, midway: Numbers
) -> None:
    """The second step, for one row of each quadrant. `midway` is in the order of places."""
    for half in range(2):
        down, at = _matrix(halvings, half, _PLAIN) + row * HALF, 2 * half * QUADRANT
        left = right = filled(np.int32(0), HALF)
        for y in range(0, HALF, 4):
            first = _pair_in_every_lane(matrices, down + y)
            second = _pair_in_every_lane(matrices, down + y + 2)
            left += _two_pairs(first, second, quadrants, at + y * HALF)
            right += _two_pairs(first, second, quadrants, at + QUADRANT + y * HALF)
        place = row * PLACES_A_ROW + half * BLOCK
        store(midway, place, _shifted(left, _MATRIX_BITS - _MIDWAY_BITS))
        store(midway, place + HALF, _shifted(right, _MATRIX_BITS - _MIDWAY_BITS))


@inlined
def transform_across(
    midway: Numbers, matrices: Numbers, halvings: int, row: int, measured: Numbers, at: int
) -> None:
    """The last step, for an even `row` and the next, into a block of places that starts at `at`."""
    bits = _MATRIX_BITS + _MIDWAY_BITS - MEASUREMENT_BITS
    for quadrant in range(4):
        across = _matrix(halvings, quadrant & 1, _TRANSPOSED_PAIRED)
        place = row * PLACES_A_ROW + quadrant * HALF
        upper, lower = _two_rows(midway, place, PLACES_A_ROW, matrices, across, HALF)
        store(measured, at + place, _shifted(upper, bits))
        store(measured, at + place + PLACES_A_ROW, _shifted(lower, bits))


@inlined
def measurement_at(midway: Numbers, matrices: Numbers, place: int) -> Number:
    """The last step for one place of the operator itself, which is quicker if few are wanted."""
    weights = load(matrices, _matrix(0, place // HALF & 1, _PLAIN) + place % HALF * HALF, HALF)
    sums = pair_products(load(midway, place // HALF * HALF, HALF), weights)
    return np.float32(total(sums)) * np.float32(_UNIT)


@inlined
def _add_line(plane: NDArray[np.uint8], at: int, change: Lanes) -> None:
    rounded = change + (1 << _MIDWAY_BITS - 1) >> _MIDWAY_BITS
    store(plane, at, cast(load(plane, at, HALF), np.int16) + rounded)


@subroutine
def add_inverse(
    measured: Numbers,
    depths: NDArray[np.int64],
    matrices: Numbers,
    halvings: int,
    scratch: Numbers,
    plane: NDArray[np.uint8],
    at: int,
) -> None:
    """Adds what `measured` stands for to the block at `at`, and spoils it.

    Each quadrant is zero below its first `depths` rows.
    """
    for quadrant in range(4):
        start, across = quadrant * QUADRANT, _matrix(halvings, quadrant & 1, _PAIRED)
        for row in range(0, depths[quadrant], 2):
            place = row * PLACES_A_ROW + quadrant * HALF
            upper, lower = _two_rows(measured, place, PLACES_A_ROW, matrices, across, HALF)
            bits = MEASUREMENT_BITS + _MATRIX_BITS - _MIDWAY_BITS
            pair = interleaved(_shifted(upper, bits), _shifted(lower, bits))
            store(scratch, start + row * HALF, pair)
    for quadrant in range(4):
        start, down = quadrant * QUADRANT, _matrix(halvings, quadrant >> 1, _TRANSPOSED)
        for row in range(0, HALF if depths[quadrant] else 0, 2):
            place, depth = row * PLACES_A_ROW + quadrant * HALF, depths[quadrant]
            upper, lower = _two_rows(matrices, down + row * HALF, HALF, scratch, start, depth)
            store(measured, place, _shifted(upper, _MATRIX_BITS))
            store(measured, place + PLACES_A_ROW, _shifted(lower, _MATRIX_BITS))
    for y in range(HALF):
        place = y * PLACES_A_ROW
        a, b = load(measured, place, HALF), load(measured, place + HALF, HALF)
        c, d = load(measured, place + 2 * HALF, HALF), load(measured, place + 3 * HALF, HALF)
        if halvings == 0:
            a, b, c, d = a + b, backwards(a - b), c + d, backwards(c - d)
            a, b, c, d = a + c, b + d, a - c, b - d
        upper_at = at + y * plane.shape[1]
        lower_at = at + (HALF + y if halvings else BLOCK - 1 - y) * plane.shape[1]
        _add_line(plane, upper_at, a)
        _add_line(plane, upper_at + HALF, b)
        _add_line(plane, lower_at, c)
        _add_line(plane, lower_at + HALF, d)
