"""What a block still lacks after motion, measured in the mode that is likely to be cheapest."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from protocol.codec.corrections import block_start, flat_level
from protocol.codec.transforms import BLOCK, HALF, PLACES, Numbers, forward
from protocol.codec.update import RESTARTED, SPLIT
from protocol.lanes import cast, filled, inlined, kernel, load, pair_products, store, total
from protocol.pictures import Plane

# One halving, or two, pays if it evens out the energy by this much, in bits a pixel.
HALVE_FROM = 0.01
QUARTER_FROM = 0.07
NOISE_SHARE = 0.08  # of a step squared: slopes that send nothing in any mode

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


@kernel
def measure_residuals(
    source: NDArray[np.uint8],
    reference: Plane,
    blocks: NDArray[np.int64],
    steps: NDArray[np.float32],
    matrices: Numbers,
    changes: NDArray[np.float32],
    modes: NDArray[np.uint8],
    idle_errors: NDArray[np.float32],
    energies: NDArray[np.float32],
) -> None:
    """Fills a row of the last four for each of `blocks`. `source` is the plane, block by block."""
    residual, scratch = np.empty(PLACES, np.int16), np.empty(PLACES, np.int16)
    squares = np.empty(4 * HALF, np.float32)
    for row in range(len(blocks)):
        block = blocks[row]
        at = block_start(reference, block)
        sums = own_sums = filled(np.int16(0), HALF)
        errors = own_energies = filled(np.int32(0), 8)
        for y in range(BLOCK):
            for x in range(0, BLOCK, HALF):
                new = cast(load(source, block * PLACES + y * BLOCK + x, HALF), np.int16)
                change = new - cast(
                    load(reference, at + y * reference.shape[1] + x, HALF), np.int16
                )
                store(residual, y * BLOCK + x, change)
                sums, errors = sums + change, errors + pair_products(change, change)
                own_sums, own_energies = own_sums + new, own_energies + pair_products(new, new)
        error, own_energy = total(errors), total(own_energies)
        change_sum, own_sum = total(pair_products(sums, 1)), total(pair_products(own_sums, 1))
        idle_errors[row], energies[row], modes[row] = error, error, 0
        if own_energy - own_sum**2 / PLACES < 0.99 * (error - change_sum**2 / PLACES):
            level, modes[row] = flat_level(reference, at), RESTARTED
            energies[row] = own_energy - level * (2 * own_sum - level * PLACES)
            for x in range(0, PLACES, HALF):
                store(residual, x, cast(load(source, block * PLACES + x, HALF), np.int16) - level)
        halvings = _halvings(residual, steps[block], squares)
        modes[row] += SPLIT * halvings
        forward(residual, matrices, halvings, HALF, scratch, changes, row * PLACES)
