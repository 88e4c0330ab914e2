"""Entropy coding of a frame's levels, band by band, with the earlier bands as context."""

from __future__ import annotations

from functools import lru_cache
from itertools import pairwise

import numpy as np
from numba import njit
from numpy.typing import NDArray

from protocol.codec.layout import Layout
from protocol.codec.symbols import SymbolCoder, Symbols, Table
from protocol.codec.tokens import FLOORS, TOKENS, code_rest
from protocol.codec.update import SPLIT, SPLITS, Update
from protocol.sensing.operators import Operator

# A context is a class of the size that a level's neighbours predict, in 64ths of a step.
_CLASS_FLOORS = np.array([0, 2, 4, 6, 9, 13, 18, 27, 40, 60, 90, 140, 230, 400, 800, 2000])
_CLASSES = (np.searchsorted(_CLASS_FLOORS, np.arange(2001), "right") - 1).astype(np.uint8)
_KINDS = 2  # whole blocks, split blocks
CONTEXTS = _KINDS * len(_CLASS_FLOORS)
_NEIGHBOUR_WEIGHTS = np.array([10, 8, 6, 5, 4, 4, 3, 3])  # nearest first
_BAND_WEIGHT = 16  # of the mean size in the band before
_SET_OF_BAND = (0, 1, 1, 1, 2, 2, 2, 2, 2, 2, *[3] * 14)
SETS = 3 * 4  # for other frames, for key frames, and for measurements that are not complete


@lru_cache(maxsize=16)
def _neighbours(operator: Operator, edges: tuple[int, ...]) -> NDArray[np.uint16]:
    """For each number of halvings and each measurement, the nearest ones in earlier bands."""
    positions = operator.positions(edges[-1])
    nearest = np.zeros((SPLITS, len(positions), len(_NEIGHBOUR_WEIGHTS)), np.uint16)
    for halvings in range(SPLITS):
        frequency, square = np.divmod(positions, 2**halvings)
        places = np.hstack([frequency, 3 * square])
        for start, stop in pairwise(edges[1:]):
            distances = np.square(places[start:stop, None] - places[:start]).sum(2)
            latest_first = start - 1 - distances[:, ::-1].argsort(1, kind="stable")
            nearest[halvings, start:stop] = latest_first[:, np.arange(nearest.shape[2]) % start]
    return nearest


@njit(cache=True, nogil=True)
def _band_symbols(
    levels: NDArray[np.int16],
    floors: NDArray[np.int16],
    bands: NDArray[np.uint8],
    halvings: NDArray[np.uint8],
    band: int,
    edges: NDArray[np.int64],
    neighbours: NDArray[np.uint16],
) -> tuple[NDArray[np.uint8], Symbols]:
    """The contexts and the tokens of one band, over the blocks that send it."""
    before, start, stop = edges[max(band - 1, 0)], edges[band], edges[band + 1]
    contexts = np.empty(len(bands) * (stop - start), np.uint8)
    tokens = np.empty(len(contexts), np.int32)
    index = 0
    for row in range(len(bands)):
        if bands[row] <= band:
            continue
        known, near, to_come = floors[row], neighbours[halvings[row]], int(bands[row]) - band - 1
        kind, shared = min(halvings[row], _KINDS - 1) * len(_CLASS_FLOORS), 0
        for k in range(before, start):
            shared += known[k]
        # A block that goes on for many bands is a busy one, and its last band is never empty.
        shared = _BAND_WEIGHT * shared // max(start - before, 1) + min(to_come, 12)
        shared += 64 // (stop - start) if to_come == 0 else 0
        for k in range(start, stop):
            expected = shared
            for n in range(len(_NEIGHBOUR_WEIGHTS)):
                expected += _NEIGHBOUR_WEIGHTS[n] * known[near[k, n]]
            size_class = _CLASSES[min(expected, len(_CLASSES) - 1)] if band else (to_come + 1) // 2
            contexts[index], tokens[index] = kind + size_class, TOKENS[abs(levels[row, k])]
            index += 1
    return contexts[:index], tokens[:index]


@njit(cache=True, nogil=True)
def _keep_band(
    floors: NDArray[np.int16],
    bands: NDArray[np.uint8],
    band: int,
    edges: NDArray[np.int64],
    tokens: Symbols,
) -> None:
    index = 0
    for row in range(len(bands)):
        if bands[row] > band:
            for k in range(edges[band], edges[band + 1]):
                floors[row, k] = FLOORS[tokens[index]]
                index += 1


def code_levels(coder: SymbolCoder, tables: Table, layout: Layout, update: Update) -> None:
    """Writes the update's levels, or reads them into it if they are zeros."""
    edges = layout.band_edges(update.key)
    neighbours = _neighbours(layout.operator, tuple(edges.tolist()))
    sending = update.bands > 0
    bands, halvings = update.bands[sending], update.modes[sending] // np.uint8(SPLIT)
    first_set = 4 * (int(update.key) if layout.complete else 2)
    floors = np.zeros(update.levels.shape, np.int16)
    for band in range(int(bands.max(initial=0))):
        symbols = _band_symbols(update.levels, floors, bands, halvings, band, edges, neighbours)
        coder.code(tables[first_set + _SET_OF_BAND[band]], *symbols)
        _keep_band(floors, bands, band, edges, symbols[1])
    code_rest(coder, floors, update.levels)
