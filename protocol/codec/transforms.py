"""A complete operator and its split forms, with the integer inverse that both ends apply.

A small moving thing spreads over all of a large block's measurements. A split form measures the
block as 2x2 or 4x4 cosine transforms instead, with their rows interleaved by frequency so that
the operator's own order still runs from coarse to fine.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numba import njit
from numpy.typing import NDArray

from protocol import bases
from protocol.codec.motion import MARGIN
from protocol.codec.update import RESTARTED, SPLIT, SPLITS
from protocol.pictures import Plane
from protocol.sensing.operators import Learned, Operator

_BASIS_BITS = 12
_UNIT_BITS = 4  # of UNITS_PER_LEVEL


@dataclass(frozen=True, eq=False)
class Transforms:
    operators: tuple[Learned, ...]  # by the number of halvings
    integer_bases: NDArray[np.int32]
    order: NDArray[np.int64]


@lru_cache(maxsize=8)
def of(operator: Operator) -> Transforms:
    assert isinstance(operator, Learned)
    operators = [operator]
    for parts in (2**halvings for halvings in range(1, SPLITS)):
        cosines = bases.dct_1d(operator.block // parts)
        basis = np.einsum("fx,pq->fpqx", cosines, np.eye(parts)).reshape(operator.block, -1)
        operators.append(Learned.of(basis, operator.order))
    integers = np.rint([form.basis * 2**_BASIS_BITS for form in operators]).astype(np.int32)
    return Transforms(tuple(operators), integers, operator.order)


@njit(cache=True, nogil=True)
def flat_level(reference: Plane, top: int, left: int, block: int) -> int:
    """The rounded mean of a block, from which a restart begins."""
    total = 0
    for y in range(block):
        line = reference[top + y, left : left + block]
        for x in range(block):
            total += line[x]
    return (total + block * block // 2) // (block * block)


@njit(cache=True, nogil=True)
def add_levels(
    reference: Plane,
    levels: NDArray[np.int16],
    counts: NDArray[np.int64],
    steps: NDArray[np.int32],
    modes: NDArray[np.uint8],
    integer_bases: NDArray[np.int32],
    order: NDArray[np.int64],
) -> int:
    """Adds the inverse of each sending block's levels to a plane. Returns the rows it used.

    Most levels are zero, so only the frequencies that occur are summed.
    """
    block = integer_bases.shape[1]
    columns = (reference.shape[1] - 2 * MARGIN) // block
    across, change = np.empty((block, block), np.int32), np.empty((block, block), np.int32)
    used, row = np.empty(block, np.bool_), 0
    for index in range(len(counts)):
        if counts[index] == 0:
            continue
        basis = integer_bases[modes[index] // SPLIT]
        across[:], change[:], used[:] = (
            1 << _BASIS_BITS - 1,
            1 << _BASIS_BITS + _UNIT_BITS - 1,
            False,
        )
        for k in range(counts[index]):
            if levels[row, k]:
                v, u = divmod(order[k], block)
                units, used[v] = np.int32(levels[row, k] * steps[index]), True
                for x in range(block):
                    across[v, x] += units * basis[u, x]
        for v in range(block):
            if used[v]:
                for x in range(block):
                    across[v, x] >>= _BASIS_BITS
                for y in range(block):
                    weight = basis[v, y]
                    if weight != 0:
                        for x in range(block):
                            change[y, x] += weight * across[v, x]

        top, left = MARGIN + index // columns * block, MARGIN + index % columns * block
        if modes[index] & RESTARTED:
            reference[top : top + block, left : left + block] = flat_level(
                reference, top, left, block
            )
        for y in range(block):
            line = reference[top + y, left : left + block]
            for x in range(block):
                value = np.int32(line[x] + (change[y, x] >> _BASIS_BITS + _UNIT_BITS))
                line[x] = min(max(value, np.int32(0)), np.int32(255))
        row += 1
    return row
