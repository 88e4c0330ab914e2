"""Takes the measurements of blocks, for streams whose state is their measurements."""

from __future__ import annotations

from functools import lru_cache

import numpy as np
from numba import njit
from numpy.typing import NDArray

from protocol.sensing.operators import Ccn, Operator

BLOCKS_IN_CACHE = 24


def measure(
    operator: Operator, count: int, pixels: NDArray[np.uint8], blocks: NDArray[np.int64]
) -> NDArray[np.float32]:
    """(len(blocks), count) measurements of `pixels[blocks]`."""
    measured = np.empty((len(blocks), count), np.float32)
    if isinstance(operator, Ccn):
        _convolve_and_pool(pixels, blocks, operator.kernel, _corners(operator, count), measured)
        return measured
    block_map = operator.at(count)
    for start in range(0, len(blocks), BLOCKS_IN_CACHE):
        part = slice(start, start + BLOCKS_IN_CACHE)
        measured[part] = block_map.sense(np.subtract(pixels[blocks[part]], 128, dtype=np.float32))
    return measured


@lru_cache(maxsize=16)
def _corners(operator: Ccn, count: int) -> NDArray[np.uint16]:
    """For each measurement, the number of the pixel under the kernel's top left corner."""
    return np.asarray((operator.positions(count) - 1) @ (operator.block, 1), np.uint16)


@njit(cache=True, nogil=True, fastmath=True)
def _convolve_and_pool(
    pixels: NDArray[np.uint8],
    blocks: NDArray[np.int64],
    kernel: NDArray[np.float32],
    places: NDArray[np.uint16],
    measured: NDArray[np.float32],
) -> None:
    """Filtering every place with vector instructions is quicker than the chosen third alone."""
    side = pixels.shape[1]
    flat = pixels.reshape(len(pixels), side * side)
    centred, filtered = np.zeros(side * side + 2, np.float32), np.empty(side * side, np.float32)
    top, middle, bottom = centred, centred[side:], centred[2 * side :]
    (a, b, c), (d, e, f), (g, h, i) = kernel[0], kernel[1], kernel[2]
    for row in range(len(blocks)):
        block, target = flat[blocks[row]], measured[row]
        for x in range(side * side):
            centred[x] = np.float32(block[x]) - np.float32(128)
        for x in range(side * (side - 2)):
            filtered[x] = (
                (a * top[x] + b * top[x + 1] + c * top[x + 2])
                + (d * middle[x] + e * middle[x + 1] + f * middle[x + 2])
                + (g * bottom[x] + h * bottom[x + 1] + i * bottom[x + 2])
            )
        for index in range(len(places)):
            target[index] = filtered[places[index]]


@njit(cache=True, nogil=True, fastmath=True)
def subtract_known(
    measured: NDArray[np.float32],
    known: NDArray[np.int32],
    levels_per_unit: np.float32,
    blocks: NDArray[np.int64],
    idle_errors: NDArray[np.float32],
    restarts: NDArray[np.bool_],
) -> None:
    """Turns rows of `measured` into changes from `known[blocks]`, in place.

    A block restarts, keeping only its first known value, where its changes are the larger numbers.
    """
    for row in range(len(blocks)):
        new, old = measured[row, 1:], known[blocks[row], 1:]
        measured[row, 0] -= np.float32(known[blocks[row], 0]) * levels_per_unit
        energy, saving = measured[row, 0] ** 2, np.float32(0)
        for index in range(len(new)):
            change = new[index] - np.float32(old[index]) * levels_per_unit
            energy += change * change
            saving += abs(new[index]) - abs(change)
        idle_errors[row], restarts[row] = energy, saving < 0
        if saving >= 0:
            for index in range(len(new)):
                new[index] -= np.float32(old[index]) * levels_per_unit
