"""A learned operator and its split forms, forwards and backwards, in integers.

A small moving thing spreads over all of a large block's measurements. A split form measures the
block as 2x2 or 4x4 cosine transforms instead, with their rows interleaved by frequency so that
the operator's own order still runs from coarse to fine.

Each form works on the block's quadrants, with one 16x16 matrix for each half of a row or column.
The operator's own halves are the sum and the difference of a line and its mirror image, since each
of its rows is even or odd. A measurement's *place* is its quadrant, row and column.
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
Numbers = NDArray[np.int16]

# Bits after the point. Each is as many as int16 has room for.
_MATRIX_BITS = 14
_MIDWAY_BITS = 3
MEASUREMENT_BITS = 2

# A half's matrix in the forms that the passes need. On the right of a product it is *paired*: each
# two rows are interleaved.
_PLAIN, _TRANSPOSED, _PAIRED, _TRANSPOSED_PAIRED = range(4)


@dataclass(frozen=True, eq=False)
class Transforms:
    """All are indexed by the number of halvings first."""

    bases: NDArray[np.float64]  # (32, 32) each
    matrices: Numbers  # (halves, forms, 256) each
    places: NDArray[np.uint16]  # of each measurement
    measurements: NDArray[np.uint16]  # at each place


def _paired(matrix: NDArray[np.float64]) -> NDArray[np.float64]:
    return matrix.reshape(-1, 2, HALF).swapaxes(1, 2).reshape(HALF, HALF)


@lru_cache(maxsize=8)
def of(operator: Operator) -> Transforms:
    assert isinstance(operator, Learned)
    forms, matrices, places = [], [], []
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
        forms.append(basis)
        matrices.append([(m, m.T, _paired(m), _paired(m.T)) for m in halves])
        places.append((2 * half[v] + half[u]) * QUADRANT + within[v] * HALF + within[u])
    integers = np.rint(np.array(matrices) * 2**_MATRIX_BITS).astype(np.int16)
    return Transforms(
        np.array(forms),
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
def _two_rows(left: Numbers, left_at: int, right: Numbers, right_at: int, depth: int) -> Lanes:
    """Two rows of a product of 16x16 matrices, over the first `depth` rows of the paired one."""
    upper = lower = filled(np.int32(0), HALF)
    for row in range(0, depth, 2):
        rows = load(right, right_at + row * HALF, BLOCK)
        upper += pair_products(_pair_in_every_lane(left, left_at + row), rows)
        lower += pair_products(_pair_in_every_lane(left, left_at + HALF + row), rows)
    return upper, lower


@inlined
def _shifted(sums: Lanes, bits: int) -> Lanes:
    return cast(sums + (1 << bits - 1) >> bits, np.int16)


@inlined
def _quadrant_rows(pixels: Numbers, y: int, halvings: int) -> Lanes:
    """Row `y` of each quadrant."""
    a, b = load(pixels, y * BLOCK, HALF), load(pixels, y * BLOCK + HALF, HALF)
    at = (HALF + y if halvings else BLOCK - 1 - y) * BLOCK
    c, d = load(pixels, at, HALF), load(pixels, at + HALF, HALF)
    if halvings:
        return a, b, c, d
    a, b, c, d = a + c, backwards(b + d), a - c, backwards(b - d)
    return a + b, a - b, c + d, c - d


@subroutine
def forward(
    pixels: Numbers,
    matrices: Numbers,
    halvings: int,
    rows: int,
    scratch: Numbers,
    measured: NDArray[np.float32],
    at: int,
) -> None:
    """Fills the first `rows` of each quadrant of `measured`, from `at`. It spoils `pixels`."""
    for y in range(0, HALF, 2):
        upper, lower = _quadrant_rows(pixels, y, halvings), _quadrant_rows(pixels, y + 1, halvings)
        store(scratch, y * HALF, interleaved(upper[0], lower[0]))
        store(scratch, QUADRANT + y * HALF, interleaved(upper[1], lower[1]))
        store(scratch, 2 * QUADRANT + y * HALF, interleaved(upper[2], lower[2]))
        store(scratch, 3 * QUADRANT + y * HALF, interleaved(upper[3], lower[3]))
    for quadrant in range(4):
        start, down = quadrant * QUADRANT, _matrix(halvings, quadrant >> 1, _PLAIN)
        for row in range(0, rows * HALF, 2 * HALF):
            upper, lower = _two_rows(matrices, down + row, scratch, start, HALF)
            store(pixels, start + row, _shifted(upper, _MATRIX_BITS - _MIDWAY_BITS))
            store(pixels, start + row + HALF, _shifted(lower, _MATRIX_BITS - _MIDWAY_BITS))
    unit = 0.5 ** (_MATRIX_BITS + _MIDWAY_BITS)
    for quadrant in range(4):
        start, across = quadrant * QUADRANT, _matrix(halvings, quadrant & 1, _TRANSPOSED_PAIRED)
        for row in range(start, start + rows * HALF, 2 * HALF):
            upper, lower = _two_rows(pixels, row, matrices, across, HALF)
            store(measured, at + row, cast(upper, np.float32) * unit)
            store(measured, at + row + HALF, cast(lower, np.float32) * unit)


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
        for row in range(start, start + depths[quadrant] * HALF, 2 * HALF):
            upper, lower = _two_rows(measured, row, matrices, across, HALF)
            bits = MEASUREMENT_BITS + _MATRIX_BITS - _MIDWAY_BITS
            store(scratch, row, interleaved(_shifted(upper, bits), _shifted(lower, bits)))
    for quadrant in range(4):
        start, down = quadrant * QUADRANT, _matrix(halvings, quadrant >> 1, _TRANSPOSED)
        for row in range(0, QUADRANT if depths[quadrant] else 0, 2 * HALF):
            upper, lower = _two_rows(matrices, down + row, scratch, start, depths[quadrant])
            store(measured, start + row, _shifted(upper, _MATRIX_BITS))
            store(measured, start + row + HALF, _shifted(lower, _MATRIX_BITS))
    for y in range(HALF):
        a, b = load(measured, y * HALF, HALF), load(measured, QUADRANT + y * HALF, HALF)
        c = load(measured, 2 * QUADRANT + y * HALF, HALF)
        d = load(measured, 3 * QUADRANT + y * HALF, HALF)
        if halvings == 0:
            a, b, c, d = a + b, backwards(a - b), c + d, backwards(c - d)
            a, b, c, d = a + c, b + d, a - c, b - d
        upper_at = at + y * plane.shape[1]
        lower_at = at + (HALF + y if halvings else BLOCK - 1 - y) * plane.shape[1]
        _add_line(plane, upper_at, a)
        _add_line(plane, upper_at + HALF, b)
        _add_line(plane, lower_at, c)
        _add_line(plane, lower_at + HALF, d)
