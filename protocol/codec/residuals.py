"""What a block still lacks after motion, and the mode in which that is likely to be cheapest."""

from __future__ import annotations

import numpy as np
from numba import njit
from numpy.typing import NDArray

from protocol.codec.motion import MARGIN
from protocol.codec.transforms import flat_level
from protocol.codec.update import RESTARTED, SPLIT
from protocol.pictures import Plane

# One halving, or two, pays if it evens out the energy by this much, in bits a pixel.
HALVE_FROM = 0.01
QUARTER_FROM = 0.07
NOISE_SHARE = 0.08  # of a step squared: slopes that send nothing in any mode


@njit(cache=True, nogil=True, fastmath=True)
def _halvings(
    residual: NDArray[np.float32],
    step: float,
    squares: NDArray[np.float32],
    parts: NDArray[np.float64],
) -> int:
    """Judged on slopes, not values: smooth shading is cheap however uneven it is."""
    block = len(residual)
    side = block // 4
    for strip in range(4):
        squares[:] = 0
        for y in range(strip * side, (strip + 1) * side - 1):
            line, below = residual[y], residual[y + 1]
            for x in range(block - 1):
                down, right = below[x] - line[x], line[x + 1] - line[x]
                squares[x] += down * down + right * right
        for column in range(4):
            energy = 0.0
            for x in range(column * side, (column + 1) * side - 1):
                energy += squares[x]
            parts[strip, column] = 1 + energy / (NOISE_SHARE * (step * (side - 1)) ** 2)
    whole, halves, quarters = 0.0, 1.0, 1.0
    for y in (0, 2):
        for x in (0, 2):
            a, b, c, d = parts[y, x], parts[y, x + 1], parts[y + 1, x], parts[y + 1, x + 1]
            mean = (a + b + c + d) / 4
            whole, halves, quarters = whole + mean / 4, halves * mean, quarters * a * b * c * d
    once = (np.log2(whole) - np.log2(halves) / 4) / 2 - HALVE_FROM
    twice = (np.log2(whole) - np.log2(quarters) / 16) / 2 - QUARTER_FROM
    return 0 if max(once, twice) <= 0 else 1 if once > twice else 2


@njit(cache=True, nogil=True, fastmath=True)
def take_residuals(
    source: Plane,
    reference: Plane,
    blocks: NDArray[np.int64],
    steps: NDArray[np.float32],
    residuals: NDArray[np.float32],
    modes: NDArray[np.uint8],
    idle_errors: NDArray[np.float32],
) -> None:
    """Fills a row of the last three for each of the plane's `blocks`.

    An idle error is the squared error that stays if the block sends nothing.
    """
    block = residuals.shape[1]
    columns = source.shape[1] // block
    squares, parts = np.empty(block, np.float32), np.empty((4, 4), np.float64)
    for row in range(len(blocks)):
        top, left = blocks[row] // columns * block, blocks[row] % columns * block
        residual = residuals[row]
        total = error = own_total = own_energy = np.float32(0)
        for y in range(block):
            new = source[top + y, left : left + block]
            old = reference[MARGIN + top + y, MARGIN + left : MARGIN + left + block]
            for x in range(block):
                value = np.float32(new[x])
                difference = value - np.float32(old[x])
                residual[y, x] = difference
                total, error = total + difference, error + difference * difference
                value -= np.float32(128)
                own_total, own_energy = own_total + value, own_energy + value * value
        idle_errors[row], modes[row] = error, 0
        if own_energy - own_total**2 / block**2 < 0.99 * (error - total**2 / block**2):
            modes[row] = RESTARTED
            level = np.float32(flat_level(reference, MARGIN + top, MARGIN + left, block))
            for y in range(block):
                new = source[top + y, left : left + block]
                for x in range(block):
                    residual[y, x] = np.float32(new[x]) - level
        modes[row] += SPLIT * _halvings(residual, steps[blocks[row]], squares, parts)
