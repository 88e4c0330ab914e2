"""Entropy coding of whole updates: the step, the motion, what each block sends, then the levels."""

from __future__ import annotations

from dataclasses import replace
from operator import add, sub

import numpy as np

from protocol.codec.grids import GridModel
from protocol.codec.layout import Layout
from protocol.codec.levels import code_levels
from protocol.codec.symbols import SymbolCoder, SymbolReader, SymbolWriter
from protocol.codec.tables import Tables, first_tables
from protocol.codec.update import SPLIT, Steps, Update
from protocol.codec.vectors import VectorModel

_STEP_ROWS = np.arange(2, dtype=np.int16)


class UpdateModel:
    """What one end has learned since a key frame. Each key frame starts a new one."""

    def __init__(self, layout: Layout, tables: Tables | None = None) -> None:
        self._layout = layout
        self._tables = tables or first_tables()
        self._vectors = VectorModel(layout, self._tables)
        self._bands = GridModel(layout.grids, (1, 8, 16), (1, 8, 24, 48, 72))
        self._modes = np.zeros(layout.blocks, np.int16)
        self._steps = Steps(1, 1)

    def write(self, writer: SymbolWriter, update: Update) -> None:
        self._code_plan(writer, update)
        code_levels(writer, self._tables.levels, self._layout, update)

    def read(self, reader: SymbolReader, key: bool) -> Update:
        layout = self._layout
        unknown = np.zeros(layout.blocks, np.uint8)
        plan = self._code_plan(
            reader, Update(key, self._steps, unknown, unknown, np.zeros(0, np.int16))
        )
        reader.check()
        update = replace(plan, levels=np.empty(layout.band_edges(key)[plan.bands].sum(), np.int16))
        code_levels(reader, self._tables.levels, layout, update)
        reader.check()
        return update

    def _code_plan(self, coder: SymbolCoder, given: Update) -> Update:
        """Codes all but the levels, and returns it. A reader gives placeholders."""
        layout, tables, key = self._layout, self._tables, given.key
        changes = np.array([*map(sub, given.steps, self._steps)], np.int16)
        coder.code(tables.steps, _STEP_ROWS, changes, signed=True)
        self._steps = Steps.clipped(*map(add, self._steps, changes.tolist()))

        vectors = self._vectors.code(coder, given.vectors) if layout.complete and not key else None
        most = len(layout.band_edges(key)) - 1
        if layout.schedule.adaptive:
            self._bands.code(coder, tables.bands[int(key)], given.bands)
            bands = np.minimum(self._bands.values, np.uint8(most))
        else:
            bands = np.full(layout.blocks, most, np.uint8)
        sending = np.flatnonzero(bands)
        modes = given.modes[sending].astype(np.int16)
        coder.code(tables.modes[int(key)], self._modes[sending], modes)
        self._modes[sending] = modes
        sent_modes = np.zeros(layout.blocks, np.uint8)
        sent_modes[sending] = modes if layout.complete else modes % SPLIT
        return Update(key, self._steps, bands, sent_modes, given.levels, vectors)
