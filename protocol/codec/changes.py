"""Finds the blocks that are worth sensing again, by a test far cheaper than sensing them."""

from __future__ import annotations

import numpy as np
from numba import njit
from numpy.typing import NDArray

# In steps squared, for a 32x32 block. Noise spreads over all measurements and quantises to nothing,
# so much more of it is let pass than of smooth change, which gathers in a few.
ANY_CHANGE = 32.0
SMOOTH_CHANGE = 0.6


@njit(cache=True, nogil=True, fastmath=True)
def take_changed(
    plane: NDArray[np.uint8],
    sensed: NDArray[np.uint8],
    steps: NDArray[np.float32],
    changed: NDArray[np.bool_],
    drift: NDArray[np.float32],
) -> None:
    """Copies the blocks of `plane` that changed into `sensed`, (blocks, block, block).

    `plane` is padded to whole blocks. A block whose `changed` is already set is always copied.
    `drift` gets the squared difference that was let pass.
    """
    block = sensed.shape[1]
    columns = plane.shape[1] // block
    sums = np.empty(block, np.int32)
    for index in range(len(sensed)):
        top, left = index // columns * block, index % columns * block
        if not changed[index]:
            energy, smooth = np.int32(0), 0
            for strip in range(0, block, 4):
                sums[:] = 0
                for y in range(strip, strip + 4):
                    new, old = plane[top + y, left : left + block], sensed[index, y]
                    for x in range(block):
                        difference = np.int32(new[x]) - np.int32(old[x])
                        sums[x] += difference
                        energy = np.int32(energy + difference * difference)
                for x in range(0, block, 4):
                    smooth += (sums[x] + sums[x + 1] + sums[x + 2] + sums[x + 3]) ** 2
            drift[index] = energy
            changed[index] = (
                energy > ANY_CHANGE * (steps[index] * block / 32) ** 2
                or (smooth - energy) / 16 > SMOOTH_CHANGE * steps[index] ** 2
            )
        if changed[index]:
            drift[index] = 0
            for y in range(block):
                new, old = plane[top + y, left : left + block], sensed[index, y]
                for x in range(block):
                    old[x] = new[x]
