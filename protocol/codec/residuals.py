"""What a block still lacks after motion, measured in the mode that is likely to be cheapest."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from protocol.codec.corrections import block_start, flat_level
from protocol.codec.transforms import (
    BLOCK,
    HALF,
    MEASUREMENT_UNIT,
    PLACES,
    PLACES_A_ROW,
    Numbers,
    take_quadrants,
    transform_across,
    transform_down,
)
from protocol.codec.update import RESTARTED, SPLIT
from protocol.lanes import (
    cast,
    filled,
    highest,
    inlined,
    kernel,
    larger,
    load,
    pair_products,
    prefetch,
    store,
    total,
)
from protocol.pictures import Plane

# One halving, or two, pays if it evens out the energy by this much, in bits a pixel.
HALVE_FROM = 0.01
QUARTER_FROM = 0.07
NOISE_SHARE = 0.08  # of a step squared: slopes that send nothing in any mode

RESTART_BELOW = 1.15  # the block's own variance over that of its change

# Measuring goes from coarse to fine, and stops when so little energy is left, in steps squared.
LEFT_AFTER_LARGE = 6.0
LEFT_AFTER_SMALL = 48.0  # what the last rows did not hold is then likely to be grain
LARGE = 0.9  # steps

_SIDE = BLOCK // 4
_INSIDE_A_PART = np.where(np.arange(BLOCK) % _SIDE < _SIDE - 1, -1, 0).astype(np.int16)


@inlined
def _halvings(residual: Numbers, step: float, squares: NDArray[np.float32]) -> int:
    """Judged on slopes, not values: smooth shading is cheap however uneven it is."""
    inside = load(_INSIDE_A_PART, 0, BLOCK)
    for strip in range(4):
        energy = filled(np.int32(0), HALF)
        for y in range(strip * _SIDE, (strip + 1) * _SIDE - 1):
            line = load(residual, y * BLOCK, BLOCK)
            down = load(residual, (y + 1) * BLOCK, BLOCK) - line & inside
            right = load(residual, y * BLOCK + 1, BLOCK) - line & inside
            energy += pair_products(down, down) + pair_products(right, right)
        store(squares, strip * HALF, energy)
    scale = 1 / (NOISE_SHARE * (step * (_SIDE - 1)) ** 2)
    whole, halves, quarters = 0.0, 1.0, 1.0
    for corner in (0, 8, 32, 40):
        mean = 0.0
        for at in (corner, corner + 4, corner + HALF, corner + HALF + 4):
            part = 1 + total(load(squares, at, 4)) * scale
            mean, quarters = mean + part / 4, quarters * part
        whole, halves = whole + mean / 4, halves * mean
    # Each is 2 to the power of 32 times the bits that a pixel takes.
    whole, halves = whole**16, halves**4 * 2 ** (32 * HALVE_FROM)
    quarters *= 2 ** (32 * QUARTER_FROM)
    return 0 if whole <= min(halves, quarters) else 1 if halves < quarters else 2


@inlined
def _summary(changes: Numbers, at: int) -> tuple[float, float]:
    """The energy of two rows of places, and the largest size among them."""
    energies, sizes = filled(np.int32(0), 8), filled(np.int16(0), HALF)
    for place in range(0, 2 * PLACES_A_ROW, HALF):
        part = load(changes, at + place, HALF)
        energies, sizes = energies + pair_products(part, part), larger(sizes, abs(part))
    return total(energies) * MEASUREMENT_UNIT**2, highest(sizes) * MEASUREMENT_UNIT


@inlined
def _take_residual(
    source: NDArray[np.uint8], block: int, reference: Plane, at: int, residual: Numbers
) -> tuple[int, int, int]:
    """Fills `residual`. Returns its mode, the error if it is not sent, and its energy."""
    sums = own_sums = filled(np.int16(0), HALF)
    errors = own_energies = filled(np.int32(0), 8)
    for y in range(BLOCK):
        for x in range(0, BLOCK, HALF):
            new = cast(load(source, block * PLACES + y * BLOCK + x, HALF), np.int16)
            change = new - cast(load(reference, at + y * reference.shape[1] + x, HALF), np.int16)
            store(residual, y * BLOCK + x, change)
            sums, errors = sums + change, errors + pair_products(change, change)
            own_sums, own_energies = own_sums + new, own_energies + pair_products(new, new)
    error, own_energy = total(errors), total(own_energies)
    change_sum, own_sum = total(pair_products(sums, 1)), total(pair_products(own_sums, 1))
    if own_energy - own_sum**2 / PLACES >= RESTART_BELOW * (error - change_sum**2 / PLACES):
        return 0, error, error
    level = flat_level(reference, at)
    for x in range(0, PLACES, HALF):
        store(residual, x, cast(load(source, block * PLACES + x, HALF), np.int16) - level)
    return RESTARTED, error, own_energy - level * (2 * own_sum - level * PLACES)


@kernel
def measure_residuals(
    source: NDArray[np.uint8],
    reference: Plane,
    first_block: int,
    end_block: int,
    blocks: NDArray[np.int64],
    first_row: int,
    steps: NDArray[np.float32],
    wanted: NDArray[np.bool_],
    matrices: Numbers,
    changes: Numbers,
    starts: NDArray[np.int64],
    modes: NDArray[np.uint8],
    idle_errors: NDArray[np.float32],
    energies: NDArray[np.float32],
) -> int:
    """Fills a row of the last five for each of `blocks` in one plane. Returns the next row.

    `source` is the picture, block by block. A block that is `wanted` is measured in full.
    """
    residual, quadrants = np.empty(PLACES, np.int16), np.empty(PLACES, np.int16)
    squares = np.empty(4 * HALF, np.float32)
    for row in range(first_row, len(blocks)):
        block, following = blocks[row], blocks[min(row + 1, len(blocks) - 1)]
        if block >= end_block:
            return row
        at = block_start(reference, block - first_block)
        mode, idle_errors[row], energies[row] = _take_residual(
            source, block, reference, at, residual
        )
        at = block_start(reference, following - first_block)
        for y in range(BLOCK):
            prefetch(source, following * PLACES + y * BLOCK)
            prefetch(reference, at + y * reference.shape[1])

        halvings = _halvings(residual, steps[block], squares)
        modes[row] = mode + SPLIT * halvings
        take_quadrants(residual, 0, halvings, quadrants)
        step, left, start = (
            np.float32(0) if wanted[block] else steps[block],
            energies[row],
            starts[row],
        )
        for y in range(0, HALF, 2):
            for line in range(y, y + 2):
                transform_down(quadrants, matrices, halvings, line, residual)
            transform_across(residual, matrices, halvings, y, changes, start)
            energy, largest = _summary(changes, start + y * PLACES_A_ROW)
            left, starts[row + 1] = left - energy, start + (y + 2) * PLACES_A_ROW
            enough = LEFT_AFTER_LARGE if largest > LARGE * step else LEFT_AFTER_SMALL
            if step and left < enough * step**2:
                break
    return len(blocks)
