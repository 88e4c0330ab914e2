"""Entropy coding of whole updates: the step, the motion, what each block sends, then the levels."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from protocol.codec.grids import GridModel
from protocol.codec.layout import Layout
from protocol.codec.levels import code_levels
from protocol.codec.symbols import SymbolCoder, SymbolReader, SymbolWriter
from protocol.codec.tables import Tables, first_tables
from protocol.codec.update import MAX_STEP_UNITS, Steps, Update
from protocol.codec.vectors import VectorModel


class UpdateModel:
    """What one end has learned since a key frame. Each key frame starts a new one."""

    def __init__(self, layout: Layout, tables: Tables | None = None) -> None:
        self._layout = layout
        self._tables = tables or first_tables()
        self._vectors = VectorModel(layout, self._tables)
        self._bands = GridModel(layout.grids, (1, 8, 16), (1, 8, 24, 48, 72))
        self._modes = np.zeros(layout.blocks, np.uint8)
        self._steps = Steps(1, 1)

    def write(self, writer: SymbolWriter, update: Update) -> None:
        self._code_plan(writer, update)
        code_levels(writer, self._tables.levels, self._layout, update)

    def read(self, reader: SymbolReader, key: bool) -> Update:
        layout = self._layout
        unknown = np.zeros(layout.blocks, np.uint8)
        plan = self._code_plan(
            reader, Update(key, self._steps, unknown, unknown, np.zeros((0, 0), np.int16))
        )
        shape = (np.count_nonzero(plan.bands), layout.schedule.count(key))
        update = replace(plan, levels=np.zeros(shape, np.int16))
        code_levels(reader, self._tables.levels, layout, update)
        return update

    def _code_plan(self, coder: SymbolCoder, given: Update) -> Update:
        """Codes all but the levels, and returns it. A reader gives placeholders."""
        layout, tables, key = self._layout, self._tables, given.key
        is_new = np.array([given.steps != self._steps], np.int32)
        coder.code(tables.new_step, np.zeros(1, np.uint8), is_new)
        if is_new[0]:
            steps = np.array(given.steps, np.int32) - 1
            coder.code_uniform(np.full(2, MAX_STEP_UNITS, np.int32), steps)
            self._steps = Steps(*(steps + 1).tolist())

        vectors = self._vectors.code(coder, given.vectors) if layout.complete and not key else None
        most = len(layout.band_edges(key)) - 1
        if layout.schedule.adaptive:
            self._bands.code(coder, tables.bands[int(key)], given.bands)
            bands = self._bands.values.clip(max=most).astype(np.uint8)
        else:
            bands = np.full(layout.blocks, most, np.uint8)
        sending = np.flatnonzero(bands)
        modes = given.modes[sending].astype(np.int32)
        coder.code(tables.modes[int(key)], self._modes[sending], modes)
        self._modes[sending] = modes
        return Update(key, self._steps, bands, self._modes * (bands > 0), given.levels, vectors)
