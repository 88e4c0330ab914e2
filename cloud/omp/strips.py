"""The vectors in which the CPU kernel takes a row of atoms, and its search for the largest.

numba's own vectoriser stores and reloads a running sum for every row added to it, which costs
more than the arithmetic.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from protocol.lanes import (
    Lanes,
    Number,
    above,
    highest,
    inlined,
    larger,
    load,
    lowest_bit,
    total,
    viewed,
)

Floats = NDArray[np.float32]

# Eight AVX or sixteen NEON registers: enough sums in flight to hide a multiply-add's latency.
TILE = 64
# Longer formulas take a tile in strips, or they would run out of registers.
STRIP = 16

_CACHE_LINE_BYTES = 64


def tiled(matrix: Floats, padding: float = 0) -> Floats:
    """A copy with `padding` to fill each row's last tile, and tiles aligned to cache lines."""
    rows, columns = matrix.shape
    width = columns + -columns % TILE
    room = np.full(rows * width + TILE, padding, np.float32)
    skip = -room.ctypes.data % _CACHE_LINE_BYTES // room.itemsize
    copy = room[skip : skip + rows * width].reshape(rows, width)
    copy[:, :columns] = matrix
    return copy


@inlined
def value_at(array: Floats, at: Number) -> Number:
    """Indexing would test for a negative offset each time."""
    return total(load(array, at, 1))


# A key is a magnitude whose lowest bits give way to a tag: its strip's number, counted down so that
# a tie goes to the first. Keys are compared as integers, which order as the floats do and need no
# care for NaN. A search starts from zeros.


def search_tags(width: int) -> tuple[NDArray[np.int32], int]:
    """The tag of each column, and the mask that covers them."""
    mask = 2 ** (width // STRIP - 1).bit_length() - 1
    return (mask - np.arange(width) // STRIP).astype(np.int32), mask


@inlined
def best_keys(keys: Lanes, strip: Lanes, tags: Lanes, tag_mask: int) -> Lanes:
    """Lane by lane, the larger of `keys` and those of `strip`."""
    return larger(keys, (viewed(strip, np.int32) & (tag_mask ^ 0x7FFFFFFF)) + tags)


@inlined
def best_column(keys: Lanes, tag_mask: int) -> Number:
    best = highest(keys)
    return np.uint32((~best & tag_mask) * STRIP + lowest_bit(above(keys, best - 1)))
