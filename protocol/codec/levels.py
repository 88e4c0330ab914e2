"""Entropy coding of a frame's levels, band by band, with the earlier bands as context.

A level is a token for its size, then its sign and any further bits, which are not worth modelling.
"""

from __future__ import annotations

from functools import lru_cache
from itertools import pairwise

import numpy as np
from numba import njit
from numpy.typing import NDArray

from protocol.codec.layout import Layout
from protocol.codec.state import MAX_LEVEL
from protocol.codec.symbols import COUNTS_PER_SYMBOL, SymbolCoder, Symbols, Table

# Token t stands for the sizes from _FLOORS[t] up to _FLOORS[t + 1]: exact to 8, then half octaves.
_FLOORS = np.array([*range(8), *(n << e for e in range(2, 14) for n in (2, 3)), MAX_LEVEL + 1])
_TOKENS = (np.searchsorted(_FLOORS, np.arange(MAX_LEVEL + 1), "right") - 1).astype(np.uint8)

# A context is a class of the size that its neighbours predict, in 64ths of a step.
_CLASS_FLOORS = np.array([0, 3, 5, 8, 12, 18, 27, 40, 60, 90, 140, 230, 400, 800, 2000])
_CLASSES = (np.searchsorted(_CLASS_FLOORS, np.arange(2001), "right") - 1).astype(np.uint8)
_NEIGHBOUR_WEIGHTS = np.array([7, 6, 4, 4, 3, 3, 3, 2])  # nearest first; half of the 64
_SET_OF_BAND = (0, 1, 1, 1, 2, 2, 2, 2, 2, 2)  # later bands use the last set of tables
_SETS = 4


def _prior(mean_64ths: int, weight: int) -> list[int]:
    """Counts worth `weight` symbols, for sizes that fall off as a power law around that mean."""
    scale = 3 * mean_64ths
    beyond = [
        weight * COUNTS_PER_SYMBOL * scale**3 // (scale + 64 * f) ** 3 for f in _FLOORS.tolist()
    ]
    return [max(1, more - fewer) for more, fewer in pairwise(beyond)]


def _first_tables() -> Table:
    later = [_prior(floor * 5 // 4 + 3, 96) for floor in _CLASS_FLOORS.tolist()]
    first = [_prior(256, 24)] * len(later)
    return np.array([first] + [later] * (_SETS - 1), np.float64)


_FIRST_TABLES = _first_tables()


@lru_cache(maxsize=16)
def _neighbours(layout: Layout, key: bool) -> NDArray[np.int16]:
    """For each measurement, the nearest ones in earlier bands."""
    edges = layout.band_edges(key)
    places = layout.operator.positions(int(edges[-1]))
    nearest = np.zeros((len(places), len(_NEIGHBOUR_WEIGHTS)), np.int16)
    for start, stop in pairwise(edges[1:].tolist()):
        distances = np.square(places[start:stop, None] - places[:start]).sum(2)
        ranks = np.arange(len(_NEIGHBOUR_WEIGHTS)) % start
        nearest[start:stop] = (start - 1 - distances[:, ::-1].argsort(1, kind="stable"))[:, ranks]
    return nearest


@njit(cache=True, nogil=True)
def _band_symbols(
    levels: NDArray[np.int16],
    floors: NDArray[np.int16],
    bands: NDArray[np.uint8],
    band: int,
    edges: NDArray[np.int64],
    neighbours: NDArray[np.int16],
) -> tuple[NDArray[np.uint8], Symbols]:
    """The contexts and the tokens of one band, over the blocks that send it."""
    start, stop = edges[band], edges[band + 1]
    contexts = np.empty((bands > band).sum() * (stop - start), np.uint8)
    tokens = np.empty(len(contexts), np.int32)
    index = 0
    for row in range(len(bands)):
        if bands[row] <= band:
            continue
        known, to_come = floors[row], int(bands[row]) - band - 1
        shared = 0
        if band > 0:
            for k in range(edges[band - 1], start):
                shared += known[k]
            # A block that goes on for many bands is a busy one.
            shared = 24 * shared // (start - edges[band - 1]) + min(to_come, 12)
        for k in range(start, stop):
            if band == 0:
                contexts[index] = min(to_come // 2, len(_CLASS_FLOORS) - 1)
            else:
                expected = shared
                for n in range(len(_NEIGHBOUR_WEIGHTS)):
                    expected += _NEIGHBOUR_WEIGHTS[n] * known[neighbours[k, n]]
                contexts[index] = _CLASSES[min(expected, len(_CLASSES) - 1)]
            tokens[index] = _TOKENS[abs(levels[row, k])]
            index += 1
    return contexts, tokens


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
                floors[row, k] = _FLOORS[tokens[index]]
                index += 1


class LevelModel:
    """The tables for levels. They adapt from a key frame on, alike at both ends."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._tables = _FIRST_TABLES.copy()

    def code(
        self, coder: SymbolCoder, key: bool, bands: NDArray[np.uint8], levels: NDArray[np.int16]
    ) -> None:
        """Writes `levels`, or reads them into it if it is zeros. `bands` has an entry a row."""
        edges, neighbours = self._layout.band_edges(key), _neighbours(self._layout, key)
        floors = np.zeros_like(levels)
        for band in range(int(bands.max(initial=0))):
            contexts, tokens = _band_symbols(levels, floors, bands, band, edges, neighbours)
            tables = self._tables[_SET_OF_BAND[band] if band < len(_SET_OF_BAND) else -1]
            coder.code(tables, contexts, tokens)
            _keep_band(floors, bands, band, edges, tokens)

        places = np.flatnonzero(floors != 0)
        floor, level = floors.ravel()[places].astype(np.int32), levels.ravel()[places]
        rest = ((np.abs(level) - floor) * 2 + (level < 0)).astype(np.int32)
        coder.code_uniform((np.diff(_FLOORS) * 2).astype(np.int32)[_TOKENS[floor]], rest)
        levels.ravel()[places] = (floor + rest // 2) * (1 - rest % 2 * 2)
