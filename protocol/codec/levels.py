"""Entropy coding of a frame's levels, with each block's earlier ones as context.

A batch of similar blocks is coded one measurement at a time, so its contexts come as vectors.
"""

from __future__ import annotations

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from protocol.codec.layout import MAX_BANDS
from protocol.codec.range_coder import READING, Stream, Table, Values, code, learn
from protocol.codec.update import SPLIT, SPLITS
from protocol.lanes import Lanes, cast, inlined, kernel, load, smaller, store, viewed
from protocol.sensing.operators import Operator

FRAME_KINDS = 3  # other frames, key frames, and frames whose measurements are not complete
_ZONE_OF_BAND = (0, 1, 1, 1, 2, 2, 2, 2, 2, 2, *[3] * 14)
_BLOCK_KINDS = 2  # whole, split
_CLASSES = 24  # half octaves of the size that a level's neighbours predict
CONTEXTS = (max(_ZONE_OF_BAND) + 1) * _BLOCK_KINDS * _CLASSES

_NEIGHBOUR_WEIGHTS = (12, 10, 5, 4, 3, 3)  # nearest first
_MAX_SIZE = 255  # keeps the weighted sums in int16
_BATCH, _LANES = 64, 16


@lru_cache(maxsize=16)
def neighbours(operator: Operator, count: int, splits: int) -> NDArray[np.uint16]:
    """For each number of halvings and each measurement, the nearest earlier ones."""
    positions, wanted = operator.positions(count).astype(np.int32), len(_NEIGHBOUR_WEIGHTS)
    nearest = np.zeros((splits, count, wanted), np.uint16)
    for halvings in range(splits):
        frequency, square = np.divmod(positions, 2**halvings)
        _find_nearest(np.hstack([frequency, 3 * square]), nearest[halvings])
    return nearest


@kernel
def _find_nearest(places: NDArray[np.int32], nearest: NDArray[np.uint16]) -> None:
    """Of equally near ones, the latest comes first. If there are too few, they repeat."""
    wanted = nearest.shape[1]
    distances = np.empty(wanted + 1, np.int64)
    for k in range(1, len(places)):
        for found, other in enumerate(range(k - 1, -1, -1)):
            distance, rank = 0, min(found, wanted)
            for axis in range(places.shape[1]):
                distance += (places[k, axis] - places[other, axis]) ** 2
            while rank and distances[rank - 1] > distance:
                if rank < wanted:
                    distances[rank], nearest[k, rank] = distances[rank - 1], nearest[k, rank - 1]
                rank -= 1
            if rank < wanted:
                distances[rank], nearest[k, rank] = distance, other
        for rank in range(k, wanted):
            nearest[k, rank] = nearest[k, rank - k]


@inlined
def _half_octaves(sizes: Lanes) -> Lanes:
    """0 for sizes below 2, read off the exponent and first digit of a float."""
    return (viewed(cast(sizes + 4, np.float32), np.int32) >> 22) - 2 * (127 + 2)


@inlined
def _group(bands: int, mode: int) -> int:
    return mode // SPLIT * MAX_BANDS + MAX_BANDS - bands


@inlined
def _sort(
    bands: NDArray[np.uint8],
    modes: NDArray[np.uint8],
    edges: NDArray[np.int64],
    ends: NDArray[np.int64],
    starts: NDArray[np.uint32],
    groups: NDArray[np.uint8],
) -> int:
    """Lists the sending blocks by their halvings, and those with the most bands first.

    Each gets the start of its levels, and its group. `ends` are zeros. Returns how many there are.
    """
    for block in range(len(bands)):
        if bands[block]:
            ends[_group(bands[block], modes[block]) + 1] += 1
    for group in range(1, len(ends)):
        ends[group] += ends[group - 1]
    start = 0
    for block in range(len(bands)):
        if bands[block]:
            group = _group(bands[block], modes[block])
            starts[ends[group]], groups[ends[group]] = start, group
            ends[group], start = ends[group] + 1, start + edges[bands[block]]
    return int(ends[-1])


@kernel
def code_levels(
    stream: Stream,
    table: Table,
    levels: Values,
    all_bands: NDArray[np.uint8],
    modes: NDArray[np.uint8],
    edges: NDArray[np.int64],
    neighbours: NDArray[np.uint16],
) -> None:
    """Writes an update's `levels`, or reads them into it."""
    starts, groups = np.empty(len(modes), np.uint32), np.empty(len(modes), np.uint8)
    ends = np.zeros(SPLITS * MAX_BANDS + 1, np.int64)
    sending = _sort(all_bands, modes, edges, ends, starts, groups)
    sizes, bands = np.empty((edges[-1], _BATCH), np.int16), np.empty(_BATCH, np.int16)
    lately, busyness = np.zeros(_BATCH, np.int16), np.zeros(_BATCH, np.int16)
    rows, values = np.zeros(_BATCH, np.int16), np.zeros(_BATCH, np.int16)
    first, reading = 0, stream[READING]
    while first < sending:
        active, halving = 0, groups[first] // MAX_BANDS
        while (
            active < min(_BATCH, sending - first) and groups[first + active] // MAX_BANDS == halving
        ):
            bands[active], active = MAX_BANDS - groups[first + active] % MAX_BANDS, active + 1
        batch, first, lately[:], sizes[0] = starts[first:], first + active, 0, 0
        for band in range(bands[0]):
            while bands[active - 1] <= band:
                active -= 1
            last = 64 // (edges[band + 1] - edges[band])
            for lane in range(active):
                # A block that goes on for many bands is busy, and its last band is never empty.
                to_come = bands[lane] - band - 1
                busyness[lane] = (min(to_come, 12) or last) if band else to_come * to_come
            first_row = (_ZONE_OF_BAND[band] * _BLOCK_KINDS + (halving > 0)) * _CLASSES
            for k in range(edges[band], edges[band + 1]):
                for at in range(0, active, _LANES):
                    expected = load(busyness, at, _LANES) + (load(lately, at, _LANES) >> 2)
                    for n in range(len(_NEIGHBOUR_WEIGHTS)):
                        near = load(sizes, neighbours[halving, k, n] * _BATCH + at, _LANES)
                        expected += near * _NEIGHBOUR_WEIGHTS[n]
                    store(rows, at, smaller(_half_octaves(expected), _CLASSES - 1) + first_row)
                for lane in range(0 if reading else active):
                    values[lane] = levels[np.uint32(batch[lane] + k)]
                code(stream, table, rows, values, active, True)
                for lane in range(active if reading else 0):
                    levels[np.uint32(batch[lane] + k)] = values[lane]
                for at in range(0, active, _LANES):
                    size = smaller(abs(load(values, at, _LANES)), _MAX_SIZE)
                    mean = load(lately, at, _LANES)
                    store(sizes, k * _BATCH + at, size)
                    store(lately, at, mean + (size * 64 - mean >> 4))
            learn(table, first_row, first_row + _CLASSES)
