"""Takes the measurements of blocks, for streams whose state is their measurements."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from protocol.codec import transforms
from protocol.codec.changes import copy_block, fetch_ahead
from protocol.codec.layout import Layout
from protocol.codec.transforms import (
    BLOCK,
    PLACES,
    PLACES_A_ROW,
    Numbers,
    measurement_at,
    take_quadrants,
    transform_down,
)
from protocol.codec.update import RESTARTED
from protocol.lanes import kernel
from protocol.pictures import Plane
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


def measure_planes(layout: Layout, count: int, planes: Sequence[Plane]) -> NDArray[np.float32]:
    """(blocks, count) measurements by a learned operator, straight from the planes."""
    measured, forms = np.empty((layout.blocks, count), np.float32), transforms.of(layout.operator)
    for plane, span in zip(planes, layout.spans, strict=True):
        _transform(plane, forms.matrices, forms.places[0, :count], measured[span])
    return measured


@kernel
def _transform(
    plane: Plane, matrices: Numbers, places: NDArray[np.uint16], measured: NDArray[np.float32]
) -> None:
    pixels = np.empty((1, BLOCK, BLOCK), np.uint8)
    quadrants, midway = np.empty(PLACES, np.int16), np.empty(PLACES, np.int16)
    rows, block = places.max() // PLACES_A_ROW + 1, 0
    for top in range(0, plane.shape[0], BLOCK):
        for left in range(0, plane.shape[1], BLOCK):
            fetch_ahead(plane, top, left, BLOCK)
            copy_block(plane, top, left, pixels, 0)
            take_quadrants(pixels, 128, 0, quadrants)
            for y in range(rows):
                transform_down(quadrants, matrices, 0, y, midway)
            for k in range(len(places)):
                measured[block, k] = measurement_at(midway, matrices, places[k])
            block += 1


@lru_cache(maxsize=16)
def _corners(operator: Ccn, count: int) -> NDArray[np.uint16]:
    """For each measurement, the number of the pixel under the kernel's top left corner."""
    return np.asarray((operator.positions(count) - 1) @ (operator.block, 1), np.uint16)


@kernel
def _convolve_and_pool(
    pixels: NDArray[np.uint8],
    blocks: NDArray[np.int64],
    weights: NDArray[np.float32],
    places: NDArray[np.uint16],
    measured: NDArray[np.float32],
) -> None:
    """Filtering every place with vector instructions is quicker than the chosen third alone."""
    side = pixels.shape[1]
    flat = pixels.reshape(len(pixels), side * side)
    centred, filtered = np.zeros(side * side + 2, np.float32), np.empty(side * side, np.float32)
    top, middle, bottom = centred, centred[side:], centred[2 * side :]
    (a, b, c), (d, e, f), (g, h, i) = weights[0], weights[1], weights[2]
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


@kernel
def subtract_known(
    measured: NDArray[np.float32],
    known: NDArray[np.int32],
    levels_per_unit: np.float32,
    blocks: NDArray[np.int64],
    modes: NDArray[np.uint8],
    idle_errors: NDArray[np.float32],
    energies: NDArray[np.float32],
) -> None:
    """Turns rows of `measured` into changes from `known[blocks]`, in place.

    A block restarts, keeping only its first known value, where its changes are the larger numbers.
    """
    for row in range(len(blocks)):
        new, old = measured[row, 1:], known[blocks[row], 1:]
        measured[row, 0] -= np.float32(known[blocks[row], 0]) * levels_per_unit
        error = own_energy = measured[row, 0] ** 2
        saving = np.float32(0)
        for index in range(len(new)):
            change = new[index] - np.float32(old[index]) * levels_per_unit
            error, own_energy = error + change * change, own_energy + new[index] * new[index]
            saving += abs(new[index]) - abs(change)
        modes[row], idle_errors[row], energies[row] = RESTARTED, error, own_energy
        if saving >= 0:
            modes[row], energies[row] = 0, error
            for index in range(len(new)):
                new[index] -= np.float32(old[index]) * levels_per_unit
