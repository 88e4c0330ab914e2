"""Entropy coding of motion vectors, as differences from what their neighbours predict."""

from __future__ import annotations

import numpy as np
from numba import njit
from numpy.typing import NDArray

from protocol.codec import tokens
from protocol.codec.grids import GridModel
from protocol.codec.layout import Layout
from protocol.codec.motion import MAX_VECTOR, expected_vector
from protocol.codec.symbols import SymbolCoder
from protocol.codec.tables import Tables
from protocol.codec.update import Vectors

STILL, AS_EXPECTED, STATED = range(3)


@njit(cache=True, nogil=True)
def _walk(vectors: Vectors, kinds: NDArray[np.uint8], offsets: Vectors, reading: bool) -> None:
    """Derives `kinds` and `offsets` from `vectors` or, if `reading`, the other way round."""
    for row in range(vectors.shape[0]):
        for column in range(vectors.shape[1]):
            vector, offset = vectors[row, column], offsets[row, column]
            if kinds[row, column] == STILL if reading else vector[0] == 0 and vector[1] == 0:
                continue
            for axis in range(2):
                expected = expected_vector(vectors, row, column, axis)
                if reading:
                    vector[axis] = min(max(expected + offset[axis], -MAX_VECTOR), MAX_VECTOR)
                else:
                    offset[axis] = vector[axis] - expected
            kinds[row, column] = STATED if offset[0] or offset[1] else AS_EXPECTED


class VectorModel:
    def __init__(self, layout: Layout, tables: Tables) -> None:
        self._grid = layout.cells
        self._kinds = GridModel((self._grid,), (1, 2), (1, 2, 4, 5, 7))
        self._tables = tables

    def code(self, coder: SymbolCoder, vectors: Vectors | None) -> Vectors:
        """Writes `vectors`, or reads them if given None."""
        kinds, offsets = np.zeros(self._grid, np.uint8), np.zeros((*self._grid, 2), np.int16)
        if vectors is not None:
            _walk(vectors, kinds, offsets, False)
        self._kinds.code(coder, self._tables.vector_kinds, kinds.ravel())
        kinds = self._kinds.values.reshape(self._grid).astype(np.uint8)

        stated = offsets[kinds == STATED]
        sizes = tokens.TOKENS[np.abs(stated.T)].astype(np.int32, order="C")
        coder.code(self._tables.vector_sizes, np.zeros(len(stated), np.uint8), sizes[0])
        coder.code(self._tables.vector_sizes, 1 + sizes[0].clip(max=6).astype(np.uint8), sizes[1])
        tokens.code_rest(coder, tokens.FLOORS[sizes.T].astype(np.int16), stated)
        if vectors is None:
            offsets[kinds == STATED] = stated
            vectors = np.zeros_like(offsets)
            _walk(vectors, kinds, offsets, True)
        return vectors
