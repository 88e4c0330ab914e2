"""Finds the blocks that are worth sensing again, by a test far cheaper than sensing them."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from protocol.lanes import (
    cast,
    filled,
    inlined,
    kernel,
    load,
    pair_products,
    prefetch,
    store,
    total,
    viewed,
)
from protocol.pictures import Plane

# In steps squared, for a 32x32 block. Noise spreads over all measurements and quantises to nothing,
# so much more of it is let pass than of smooth change, which gathers in a few.
ANY_CHANGE = 32.0
SMOOTH_CHANGE = 0.6

Blocks = NDArray[np.uint8]  # (blocks, block, block)
_LANES = 16
_CACHE_LINE = 64


@inlined
def copy_block(plane: Plane, top: int, left: int, target: Blocks, index: int) -> None:
    """Repeats the plane's last row and column where the block reaches past them."""
    (height, width), block = plane.shape, target.shape[1]
    if left + block > width:
        for y in range(block):
            for x in range(block):
                target[index, y, x] = plane[min(top + y, height - 1), min(left + x, width - 1)]
        return
    for y in range(block):
        at, to = min(top + y, height - 1) * width + left, (index * block + y) * block
        if block == _LANES:
            store(target, to, load(plane, at, 16))
        else:
            store(target, to, load(plane, at, 32))


@inlined
def fetch_ahead(plane: Plane, top: int, left: int, block: int) -> None:
    """A share of the next row of blocks. Their lines are too many for the hardware to follow."""
    ahead = (top + block) * plane.shape[1] + left * block
    for at in range(ahead, ahead + block * block, _CACHE_LINE):
        prefetch(plane, at)


@inlined
def _differences(new: Blocks, old: Blocks, index: int) -> tuple[int, float]:
    """The squared differences of the pixels, and of their sums over squares of 4x4."""
    block = new.shape[1]
    energy, smooth = filled(np.int32(0), 8), filled(np.float32(0), 8)
    for strip in range(0, block, 4):
        for x in range(0, block, _LANES):
            columns = filled(np.int16(0), _LANES)
            for y in range(4):
                at = (strip + y) * block + x
                change = cast(load(new, at, _LANES), np.int16)
                change -= cast(load(old, index * block * block + at, _LANES), np.int16)
                columns, energy = columns + change, energy + pair_products(change, change)
            pairs = pair_products(columns, 1)
            fours = cast(pairs + viewed(viewed(pairs, np.uint64) >> 32, np.int32), np.float32)
            smooth += fours * fours
    even_lanes = viewed(viewed(smooth, np.uint64) & 0xFFFFFFFF, np.float32)
    return total(energy), total(even_lanes)


@kernel
def take_changed(
    plane: Plane,
    first: int,
    sensed: Blocks,
    steps: NDArray[np.float32],
    changed: NDArray[np.bool_],
    drift: NDArray[np.float32],
) -> None:
    """Copies the blocks of `plane` that changed into `sensed`, from its block `first` on.

    A block whose `changed` is already set is always copied. `drift` gets the squared difference
    that was let pass.
    """
    block, index = sensed.shape[1], first
    new = np.empty((1, block, block), np.uint8)
    for top in range(0, plane.shape[0], block):
        for left in range(0, plane.shape[1], block):
            fetch_ahead(plane, top, left, block)
            if not changed[index]:
                copy_block(plane, top, left, new, 0)
                energy, smooth = _differences(new, sensed, index)
                drift[index] = energy
                changed[index] = (
                    energy > ANY_CHANGE * (steps[index] * block / 32) ** 2
                    or (smooth - energy) / 16 > SMOOTH_CHANGE * steps[index] ** 2
                )
            if changed[index]:
                drift[index] = 0
                copy_block(plane, top, left, sensed, index)
            index += 1
