"""Applies an update's levels to either kind of state, in integers, alike at both ends."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from protocol.codec.motion import MARGIN, refresh_margin
from protocol.codec.transforms import (
    BLOCK,
    HALF,
    MEASUREMENT_BITS,
    PLACES,
    PLACES_A_ROW,
    Numbers,
    add_inverse,
)
from protocol.codec.update import FOCUSED, MAX_LEVEL, RESTARTED, SPLIT, UNITS_PER_LEVEL, Steps
from protocol.lanes import (
    Number,
    above,
    cast,
    filled,
    inlined,
    kernel,
    load,
    lowest_bit,
    store,
    total,
)
from protocol.pictures import Plane

_MAX_UNITS = 1 << 22  # far past any picture; keeps a corrupt stream from overflowing
_UNITS_PER_NUMBER = UNITS_PER_LEVEL >> MEASUREMENT_BITS


@kernel
def correct_measurements(
    units: NDArray[np.int32],
    levels: Numbers,
    bands: NDArray[np.uint8],
    modes: NDArray[np.uint8],
    edges: NDArray[np.int64],
    steps: Steps,
) -> None:
    start = 0
    for block in range(len(bands)):
        count, step = edges[bands[block]], np.int32(steps[modes[block] & FOCUSED])
        known, sent = units[block], levels[start:]
        if modes[block] & RESTARTED:
            known[1:] = 0
        for k in range(count):
            value = np.int32(known[k] + sent[k] * step)
            known[k] = min(max(value, np.int32(-_MAX_UNITS)), np.int32(_MAX_UNITS))
        start += count


@inlined
def flat_level(reference: Plane, at: int) -> Number:
    """The rounded mean of a block, from which a restart begins."""
    sums = filled(np.int16(0), BLOCK)
    for y in range(BLOCK):
        sums += cast(load(reference, at + y * reference.shape[1], BLOCK), np.int16)
    return (total(cast(sums, np.int32)) + PLACES // 2) // PLACES


@inlined
def block_start(reference: Plane, block: int) -> int:
    """The offset of a block's first pixel."""
    row, column = divmod(block, (reference.shape[1] - 2 * MARGIN) // BLOCK)
    return int((MARGIN + row * BLOCK) * reference.shape[1] + MARGIN + column * BLOCK)


@inlined
def _nonzero(levels: Numbers, start: int, count: int) -> Number:
    """A bit for each of the next 32 levels, or `count` if that is fewer."""
    if count >= 32:
        return above(abs(load(levels, start, 32)), 0)
    bits = 0
    for k in range(count):
        bits |= (levels[start + k] != 0) << k
    return bits


@kernel
def correct_picture(
    reference: Plane,
    first_block: int,
    end_block: int,
    levels: Numbers,
    bands: NDArray[np.uint8],
    modes: NDArray[np.uint8],
    edges: NDArray[np.int64],
    steps: Steps,
    matrices: Numbers,
    places: NDArray[np.uint16],
) -> int:
    """Corrects the plane that holds those blocks. Returns how many of the levels were its own."""
    measured, scratch = np.empty(PLACES, np.int16), np.empty(PLACES, np.int16)
    depths, start = np.empty(4, np.int64), 0
    for block in range(first_block, end_block):
        if bands[block] == 0:
            continue
        count, step = edges[bands[block]], steps[modes[block] & FOCUSED]
        halvings, at = modes[block] // SPLIT, block_start(reference, block - first_block)
        measured[:], depths[:] = 0, 0
        for first in range(0, count, 32):
            bits = _nonzero(levels, start + first, count - first)
            while bits:
                k, bits = first + lowest_bit(bits), bits & bits - 1
                units = levels[start + k] * step + _UNITS_PER_NUMBER // 2
                place = places[halvings, k]
                measured[place] = min(max(units // _UNITS_PER_NUMBER, -MAX_LEVEL), MAX_LEVEL)
                quadrant, row = place // HALF % 4, place // PLACES_A_ROW
                depths[quadrant] = max(depths[quadrant], row + 1)
        if modes[block] & RESTARTED:
            line = filled(np.uint8(flat_level(reference, at)), BLOCK)
            for y in range(BLOCK):
                store(reference, at + y * reference.shape[1], line)
        add_inverse(measured, depths, matrices, halvings, scratch, reference, at)
        start += count
    refresh_margin(reference)
    return start
