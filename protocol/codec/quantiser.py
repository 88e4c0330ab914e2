"""Chooses what each block sends, by weighing squared error against an estimate of bits."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from protocol.codec.update import FOCUSED, MAX_LEVEL, SPLIT, UNITS_PER_LEVEL, Steps
from protocol.lanes import Number, above, filled, inlined, kernel, load, lowest_bit, store

ERROR_PER_BIT = 0.16  # in steps squared: the error that one bit must remove to be worth sending
BLOCK_BITS = 6.0  # to say that a block sends, how much and in which mode
BAND_BITS, ZERO_BITS = 0.3, 0.02
ROUND_UP_FROM = 0.66

Floats = NDArray[np.float32]
Changes = Floats | NDArray[np.int16]
_LOG2 = np.log2(np.arange(1024).clip(1), dtype=np.float32)

# What is summed for each band of a block: its candidates, and of the levels that they become the
# number, the logarithms and the error removed.
_CANDIDATES, _SENT, _LOGARITHMS, _REMOVED = range(4)
_BANDS = 32
_TALLIES = 4 * _BANDS


@inlined
def _log2(number: Number) -> Number:
    return _LOG2[np.uint16(number)]


@inlined
def _find_candidates(
    changes: Changes, start: int, end: int, limit: Number, columns: NDArray[np.uint16]
) -> int:
    """Lists the columns of a row whose size is past `limit`. Returns how many there are."""
    found, whole = 0, (end - start) // 32 * 32
    for first in range(0, whole, 32):
        bits = above(abs(load(changes, start + first, 32)), limit)
        while bits:
            columns[np.uint64(found)] = first + lowest_bit(bits)
            found, bits = found + 1, bits & bits - 1
    for column in range(whole, end - start):
        columns[found] = column
        found += abs(changes[start + column]) > limit
    return found


@inlined
def _level(change: float, band: int, size: int, tallies: Floats) -> Number:
    """Rounds a change, in steps, in a band of that `size`."""
    # A level among many zeros costs more bits, so the dead zone is wider in a sparse band.
    others = np.int32(tallies[_CANDIDATES, band])
    bits = np.float32(2) + _log2(size - others + 1) - _log2(2 * others + 1)
    length = min(np.float32(abs(change)), np.float32(MAX_LEVEL))
    margin = length - np.float32(0.5) - np.float32(ERROR_PER_BIT / 2) * bits
    is_sent = np.float32(0.5) + np.copysign(np.float32(0.5), margin)  # a branch would often miss
    level = np.floor(length + np.float32(1 - ROUND_UP_FROM)) * is_sent
    tallies[_SENT, band] += is_sent
    tallies[_LOGARITHMS, band] += _log2(min(level, np.float32(len(_LOG2) - 1)))
    tallies[_REMOVED, band] += level * (length + length - level)
    return np.copysign(level, change)


@inlined
def _best_end(
    tallies: Floats, occupied: int, edges: NDArray[np.int64], fewest: int, gain: float
) -> tuple[int, float, float]:
    """The number of bands that pays best, the error that they remove, and their bits.

    `occupied` has a bit for each band with candidates. `gain` is what a restart alone removes.
    """
    best, best_gain, best_bits, bits, before = 0, 0.0, 0.0, BLOCK_BITS, 0
    occupied |= 1 << fewest - 1
    while occupied:
        band, occupied = lowest_bit(occupied), occupied & occupied - 1
        size, sent = edges[band + 1] - edges[band], np.int32(tallies[_SENT, band])
        bits += BAND_BITS * (band + 1 - before) + ZERO_BITS * (edges[band + 1] - edges[before])
        bits += size * _log2(size) - sent * _log2(sent) - (size - sent) * _log2(size - sent)
        bits += sent + 2 * tallies[_LOGARITHMS, band]
        gain, before = gain + tallies[_REMOVED, band], band + 1
        if gain - best_gain > ERROR_PER_BIT * (bits - best_bits) and before >= fewest:
            best, best_gain, best_bits = before, gain, bits
    return best, best_gain, best_bits


@kernel
def quantise(
    changes: Changes,
    unit: float,
    starts: NDArray[np.int64],
    modes: NDArray[np.uint8],
    idle_errors: Floats,
    energies: Floats,
    measurements: NDArray[np.uint16],
    steps: Steps,
    edges: NDArray[np.int64],
    nested: bool,
    levels: NDArray[np.int16],
    bands: NDArray[np.uint8],
    errors: Floats,
) -> tuple[int, float]:
    """Fills `levels` as an update holds them, and each row's `bands` and the squared error left.

    Returns the number of levels and about their bits. The first seven come from the sensor. With a
    `nested` operator a row sends the best number of leading bands, with any other all or none.
    """
    count, most = edges[-1], len(edges) - 1
    band_of, tallies = np.empty(count, np.uint8), np.empty((4, _BANDS), np.float32)
    for band in range(most):
        band_of[edges[band] : edges[band + 1]] = band
    which, values = np.empty(count, np.uint16), np.empty(count, np.float32)
    used, all_bits = 0, 0.0
    for row in range(len(modes)):
        step, halvings = steps[modes[row] & FOCUSED] / UNITS_PER_LEVEL, modes[row] // SPLIT
        start, scale, occupied = starts[row], np.float32(unit / step), 0
        found = _find_candidates(changes, start, starts[row + 1], ROUND_UP_FROM / scale, which)
        store(tallies, 0, filled(np.float32(0), _TALLIES))
        for index in range(found):
            values[index] = np.float32(changes[np.uint64(start + which[index])]) * scale
            which[index] = measurements[halvings, which[index]]
            tallies[_CANDIDATES, band_of[which[index]]] += np.float32(1)
            occupied |= 1 << band_of[which[index]]
        for index in range(found):
            band = band_of[which[index]]
            values[index] = _level(values[index], band, edges[band + 1] - edges[band], tallies)

        by_restart = (idle_errors[row] - energies[row]) / step**2
        sent, gain, bits = _best_end(tallies, occupied, edges, 1 if nested else most, by_restart)
        bands[row], errors[row] = sent, max(idle_errors[row] - gain * step**2, 0)
        if sent:
            levels[used : used + edges[sent]] = 0
            for index in range(found):  # what lies past the last band, the next row clears
                levels[np.uint64(used + which[index])] = values[index]
            used, all_bits = used + edges[sent], all_bits + bits
    return used, all_bits


@kernel
def round_all(changes: Floats, step: float, levels: NDArray[np.int16]) -> None:
    """For fixed schedules, in which every block sends everything."""
    scale = np.float32(1 / step)
    for index in range(len(levels)):
        level = np.int32(np.rint(changes[index] * scale))
        levels[index] = min(max(level, np.int32(-MAX_LEVEL)), np.int32(MAX_LEVEL))
