"""Entropy coding of motion vectors, as differences from what their neighbours predict."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from protocol.codec.grids import GridModel
from protocol.codec.layout import Layout
from protocol.codec.motion import MAX_VECTOR, expected_vector
from protocol.codec.range_coder import Values
from protocol.codec.symbols import SymbolCoder
from protocol.codec.tables import Tables
from protocol.codec.update import Vectors
from protocol.lanes import kernel

STILL, AS_EXPECTED, STATED = range(3)
SIZE_CONTEXTS = 8  # one for x, the others for y by the size of x


@kernel
def _describe(vectors: Vectors, kinds: NDArray[np.uint8], offsets: Values) -> None:
    """Fills `kinds`, and a column of `offsets` for each stated vector."""
    stated = 0
    for row in range(vectors.shape[0]):
        for column in range(vectors.shape[1]):
            if vectors[row, column, 0] or vectors[row, column, 1]:
                x = vectors[row, column, 0] - expected_vector(vectors, row, column, 0)
                y = vectors[row, column, 1] - expected_vector(vectors, row, column, 1)
                kinds[row, column] = STATED if x or y else AS_EXPECTED
                offsets[0, stated], offsets[1, stated] = x, y
                stated += kinds[row, column] == STATED


@kernel
def _rebuild(vectors: Vectors, kinds: NDArray[np.uint8], offsets: Values) -> None:
    stated = 0
    for row in range(vectors.shape[0]):
        for column in range(vectors.shape[1]):
            is_stated = kinds[row, column] == STATED
            for axis in range(0 if kinds[row, column] == STILL else 2):
                value = expected_vector(vectors, row, column, axis)
                value += offsets[axis, stated] if is_stated else 0
                vectors[row, column, axis] = min(max(value, -MAX_VECTOR), MAX_VECTOR)
            stated += is_stated


class VectorModel:
    def __init__(self, layout: Layout, tables: Tables) -> None:
        self._grid = layout.cells
        self._kinds = GridModel((self._grid,), (1, 2), (1, 2, 4, 5, 7))
        self._tables = tables

    def code(self, coder: SymbolCoder, vectors: Vectors | None) -> Vectors:
        """Writes `vectors`, or reads them if given None."""
        kinds = np.zeros(self._grid, np.uint8)
        offsets = np.empty((2, kinds.size), np.int16)
        if vectors is not None:
            _describe(vectors, kinds, offsets)
        self._kinds.code(coder, self._tables.vector_kinds, kinds.ravel())

        if stated := np.count_nonzero(self._kinds.values == STATED):
            x, y, table = offsets[0, :stated], offsets[1, :stated], self._tables.vector_sizes
            coder.code(table, np.zeros(stated, np.int16), x, signed=True)
            coder.code(table, np.minimum(abs(x), SIZE_CONTEXTS - 2) + np.int16(1), y, signed=True)
        if vectors is None:
            vectors = np.zeros((*self._grid, 2), np.int16)
            _rebuild(vectors, self._kinds.values.reshape(self._grid), offsets)
        return vectors
