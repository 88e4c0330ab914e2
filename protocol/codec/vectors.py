"""Entropy coding of motion vectors, as differences from what their neighbours predict."""

from __future__ import annotations

import numpy as np

from protocol.codec.grids import Grid, code_grid
from protocol.codec.motion import MAX_VECTOR, expected_vector
from protocol.codec.range_coder import READING, Stream, Table, code_and_learn
from protocol.codec.update import Vectors
from protocol.lanes import kernel

STILL, AS_EXPECTED, STATED = range(3)
SIZE_CONTEXTS = 8  # one for x, the others for y by the size of x


def kinds_grid(cells: tuple[int, int]) -> Grid:
    return Grid.of((cells,), (1, 2), (1, 2, 4, 5, 7))


@kernel
def code_vectors(
    stream: Stream, kinds_table: Table, sizes_table: Table, grid: Grid, vectors: Vectors
) -> None:
    """Writes `vectors`, or reads them into it if they are zeros."""
    rows, columns, _ = vectors.shape
    kinds, stated = np.empty(rows * columns, np.uint8), 0
    xs, ys = np.empty(rows * columns, np.int16), np.empty(rows * columns, np.int16)
    for row in range(rows):
        for column in range(columns):
            kind = STILL
            if vectors[row, column, 0] or vectors[row, column, 1]:
                xs[stated] = vectors[row, column, 0] - expected_vector(vectors, row, column, 0)
                ys[stated] = vectors[row, column, 1] - expected_vector(vectors, row, column, 1)
                kind = STATED if xs[stated] or ys[stated] else AS_EXPECTED
            kinds[row * columns + column], stated = kind, stated + (kind == STATED)
    code_grid(stream, kinds_table, grid, kinds)

    kinds, stated = grid.values, 0
    for kind in kinds:
        stated += kind == STATED
    contexts = np.zeros(stated, np.int16)
    code_and_learn(stream, sizes_table, contexts, xs[:stated], np.True_)
    for index in range(stated):
        contexts[index] = 1 + min(abs(xs[index]), SIZE_CONTEXTS - 2)
    code_and_learn(stream, sizes_table, contexts, ys[:stated], np.True_)

    stated = 0
    for row in range(rows if stream[READING] else 0):
        for column in range(columns):
            kind = kinds[row * columns + column]
            for axis in range(0 if kind == STILL else 2):
                value = expected_vector(vectors, row, column, axis)
                if kind == STATED:
                    value += ys[stated] if axis else xs[stated]
                vectors[row, column, axis] = min(max(value, -MAX_VECTOR), MAX_VECTOR)
            stated += kind == STATED
