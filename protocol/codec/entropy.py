"""Entropy coding of whole updates: motion, bands, steps, modes, and then the levels.

One piece of code walks the format: its arrays are read when writing, and filled when reading.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from protocol.codec.grids import Grid, code_grid
from protocol.codec.layout import Layout
from protocol.codec.levels import code_levels, neighbours
from protocol.codec.payloads import PayloadReader, PayloadWriter
from protocol.codec.range_coder import Stream, Table, code_and_learn
from protocol.codec.tables import Tables, first_tables
from protocol.codec.update import MAX_STEP_UNITS, MODES, SPLIT, SPLITS, Steps, Update, Vectors
from protocol.codec.vectors import code_vectors, kinds_grid
from protocol.lanes import kernel


@kernel
def _code_steps_and_modes(
    stream: Stream,
    steps_table: Table,
    modes_table: Table,
    last_steps: NDArray[np.int16],
    last_modes: NDArray[np.uint8],
    steps: Steps,
    coded_bands: NDArray[np.uint8],
    edges: NDArray[np.int64],
    mode_count: int,
    bands: NDArray[np.uint8],
    modes: NDArray[np.uint8],
) -> int:
    """Leaves the steps in `last_steps`, and only what can be in `bands` and `modes`.

    Returns the number of levels.
    """
    rows, values = np.empty(len(bands) + 2, np.int16), np.empty(len(bands) + 2, np.int16)
    for index in range(2):
        rows[index], values[index] = index, steps[index] - last_steps[index]
    code_and_learn(stream, steps_table, rows[:2], values[:2], np.True_)
    for index in range(2):
        last_steps[index] = min(max(last_steps[index] + values[index], 1), MAX_STEP_UNITS)

    sending = levels = 0
    for block in range(len(bands)):
        bands[block] = min(coded_bands[block], len(edges) - 1)
        rows[sending], values[sending] = last_modes[block], modes[block]
        sending, levels = sending + (bands[block] > 0), levels + edges[bands[block]]
    code_and_learn(stream, modes_table, rows[:sending], values[:sending], np.False_)
    sending = 0
    for block in range(len(bands)):
        if bands[block]:
            last_modes[block] = modes[block] = min(values[sending], mode_count - 1)
            sending += 1
    return levels


class UpdateModel:
    """What one end has learned since a key frame. Each key frame starts a new one."""

    def __init__(self, layout: Layout, tables: Tables | None = None) -> None:
        self._layout = layout
        self._tables = tables or first_tables()
        self._kinds = kinds_grid(layout.cells) if layout.complete else None
        self._bands = Grid.of(layout.grids, (1, 8, 16), (1, 8, 24, 48, 72))
        if not layout.schedule.adaptive:
            self._bands.values[:] = 255  # all that there are
        self._modes = np.zeros(layout.blocks, np.uint8)
        self._steps = np.ones(2, np.int16)
        splits = SPLITS if layout.complete else 1
        counts = map(layout.schedule.count, (False, True))
        self._neighbours = [neighbours(layout.operator, count, splits) for count in counts]

    def write(self, writer: PayloadWriter, update: Update) -> None:
        cells = 0 if update.vectors is None else update.vectors.size // 2
        stream = writer.with_room_for(3 * cells + 2 + 2 * len(update.bands) + len(update.levels))
        self._code_plan(
            stream, update.key, update.vectors, update.steps, update.bands, update.modes
        )
        self._code_levels(stream, update)

    def read(self, reader: PayloadReader, key: bool) -> Update:
        layout = self._layout
        vectors = np.zeros((*layout.cells, 2), np.int16) if layout.complete and not key else None
        bands, modes = np.zeros((2, layout.blocks), np.uint8)
        count = self._code_plan(reader.stream, key, vectors, Steps(1, 1), bands, modes)
        reader.check()
        steps, levels = Steps(*self._steps.tolist()), np.empty(count, np.int16)
        update = Update(key, steps, bands, modes, levels, vectors)
        self._code_levels(reader.stream, update)
        reader.check()
        return update

    def _code_plan(
        self,
        stream: Stream,
        key: bool,
        vectors: Vectors | None,
        steps: Steps,
        bands: NDArray[np.uint8],
        modes: NDArray[np.uint8],
    ) -> int:
        """Codes all but the levels, and returns their number."""
        layout, tables = self._layout, self._tables
        if vectors is not None and self._kinds:
            code_vectors(stream, tables.vector_kinds, tables.vector_sizes, self._kinds, vectors)
        if layout.schedule.adaptive:
            code_grid(stream, tables.bands[int(key)], self._bands, bands)
        return _code_steps_and_modes(
            stream,
            tables.steps,
            tables.modes[int(key)],
            self._steps,
            self._modes,
            steps,
            self._bands.values,
            layout.band_edges(key),
            MODES if layout.complete else SPLIT,
            bands,
            modes,
        )

    def _code_levels(self, stream: Stream, update: Update) -> None:
        table = self._tables.levels[int(update.key) if self._layout.complete else 2]
        edges, near = self._layout.band_edges(update.key), self._neighbours[update.key]
        code_levels(stream, table, update.levels, update.bands, update.modes, edges, near)
