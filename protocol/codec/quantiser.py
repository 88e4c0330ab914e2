"""Chooses what each block sends, by weighing squared error against an estimate of bits."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from protocol.codec.update import MAX_LEVEL, SPLIT
from protocol.lanes import above, inlined, kernel, load, lowest_bit

ERROR_PER_BIT = 0.16  # in steps squared: the error that one bit must remove to be worth sending
BLOCK_BITS = 6.0  # to say that a block sends, how much and in which mode
BAND_BITS, ZERO_BITS = 0.3, 0.02
ROUND_UP_FROM = 0.66

_LOG2 = np.log2(np.arange(1024).clip(1), dtype=np.float32)


@inlined
def _find_large(
    changes: NDArray[np.float32], row: int, limit: float, places: NDArray[np.uint16]
) -> int:
    """Lists the places in a row whose size is past `limit`. Returns how many there are."""
    count, found = changes.shape[1], 0
    for first in range(0, count - 31, 32):
        bits = above(abs(load(changes, row * count + first, 32)), limit)
        while bits:
            places[found], found, bits = first + lowest_bit(bits), found + 1, bits & bits - 1
    for place in range(count // 32 * 32, count):
        places[found] = place
        found += abs(changes[row, place]) > limit
    return found


@inlined
def _sparsity_bits(size: int, sent: int) -> float:
    """To say which `sent` of a band's `size` levels are not zero."""
    return float(size * _LOG2[size] - sent * _LOG2[sent] - (size - sent) * _LOG2[size - sent])


@kernel
def quantise(
    changes: NDArray[np.float32],
    idle_errors: NDArray[np.float32],
    energies: NDArray[np.float32],
    modes: NDArray[np.uint8],
    steps: NDArray[np.float32],
    measurements: NDArray[np.uint16],
    edges: NDArray[np.int64],
    nested: bool,
    levels: NDArray[np.int16],
    bands: NDArray[np.uint8],
    errors: NDArray[np.float32],
) -> tuple[int, float]:
    """Fills `levels` as an update holds them, and each row's `bands` and the squared error left.

    Returns the number of levels and about their bits. `measurements` says, for each number of
    halvings, which one each column of `changes` is. A row that sends nothing keeps its idle error.
    With a `nested` operator a row sends the best number of leading bands, with any other all of
    them or none.
    """
    count, most = changes.shape[1], len(edges) - 1
    band_of, places = np.empty(count, np.uint8), np.empty(count, np.uint16)
    for band in range(most):
        band_of[edges[band] : edges[band + 1]] = band
    chosen = np.empty(count, np.int16)
    candidates, sent = np.empty(most, np.uint16), np.empty(most, np.uint16)
    dead_zones = np.empty(most, np.float32)
    removed, bits = np.empty(most, np.float32), np.empty(most, np.float32)
    start, all_bits = 0, 0.0
    for row in range(len(changes)):
        scale, halvings = np.float32(1) / steps[row], modes[row] // SPLIT
        found = _find_large(changes, row, ROUND_UP_FROM * steps[row], places)
        candidates[:], sent[:], removed[:], bits[:], reach = 0, 0, 0, 0, 1 if nested else most
        for index in range(found):
            band = band_of[measurements[halvings, places[index]]]
            candidates[band], reach = candidates[band] + 1, max(reach, band + 1)
        for band in range(reach):
            # A level among many zeros costs more bits, so the dead zone is wider in a sparse band.
            zeros = edges[band + 1] - edges[band] - candidates[band]
            level_bits = 2 + _LOG2[zeros + 1] - _LOG2[2 * candidates[band] + 1]
            dead_zones[band] = 0.5 + ERROR_PER_BIT * level_bits / 2
        for index in range(found):
            band = band_of[measurements[halvings, places[index]]]
            change = changes[row, places[index]] * scale
            level = min(int(abs(change) + np.float32(1 - ROUND_UP_FROM)), MAX_LEVEL)
            level *= abs(change) > dead_zones[band]
            chosen[index] = level if change > 0 else -level
            removed[band] += np.float32(level) * (abs(change) + abs(change) - np.float32(level))
            bits[band] += _LOG2[min(level, len(_LOG2) - 1)]
            sent[band] += level > 0

        gain, cost = (idle_errors[row] - energies[row]) * scale**2 + 0.0, BLOCK_BITS
        best, best_gain, best_cost, bands[row] = 0.0, 0.0, 0.0, 0
        for band in range(reach):
            size = edges[band + 1] - edges[band]
            gain += removed[band]
            cost += BAND_BITS + ZERO_BITS * size + sent[band] + 2 * bits[band]
            cost += _sparsity_bits(size, sent[band])
            if gain - ERROR_PER_BIT * cost > best and (nested or band == most - 1):
                best, best_gain, best_cost, bands[row] = (
                    gain - ERROR_PER_BIT * cost,
                    gain,
                    cost,
                    band + 1,
                )
        errors[row] = max(idle_errors[row] - best_gain * steps[row] ** 2, 0)
        length = edges[bands[row]]
        levels[start : start + length] = 0
        for index in range(found if length else 0):
            # What lies past the last band lands where the next row will clear it.
            levels[start + measurements[halvings, places[index]]] = chosen[index]
        start, all_bits = start + length, all_bits + best_cost
    return start, all_bits


@kernel
def round_all(
    changes: NDArray[np.float32], steps: NDArray[np.float32], levels: NDArray[np.int16]
) -> None:
    """For fixed schedules, in which every block sends everything."""
    for row in range(len(changes)):
        scale = np.float32(1) / steps[row]
        for k in range(changes.shape[1]):
            level = np.int32(np.rint(changes[row, k] * scale))
            levels[row, k] = min(max(level, np.int32(-MAX_LEVEL)), np.int32(MAX_LEVEL))
