"""Entropy coding of whole updates: the step, what each block sends, then the levels."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from protocol.codec.layout import Layout
from protocol.codec.levels import LevelModel
from protocol.codec.state import MAX_STEP_UNITS, MODES, Update
from protocol.codec.symbols import COUNTS_PER_SYMBOL, SymbolCoder, SymbolReader, SymbolWriter

# Classes of the bands that a block sent last time, and of the sum over its four neighbours.
_OWN_CLASSES = np.array([1, 8, 16])
_AROUND_CLASSES = np.array([1, 8, 24, 48, 72])
_BAND_CONTEXTS = 2 * (len(_OWN_CLASSES) + 1) * (len(_AROUND_CLASSES) + 1)


def _adjacent_blocks(layout: Layout) -> tuple[NDArray[np.int64], list[NDArray[np.int64]]]:
    """Each block's four neighbours, and the blocks of each colour of a chessboard."""
    around, colours = [], []
    for grid, span in zip(layout.grids, layout.spans, strict=True):
        numbers = np.pad(np.arange(span.start, span.stop).reshape(grid), 1, mode="reflect")
        sides = (numbers[:-2, 1:-1], numbers[2:, 1:-1], numbers[1:-1, :-2], numbers[1:-1, 2:])
        around.append(np.stack(sides).reshape(4, -1))
        colours.append(np.indices(grid).sum(0).ravel() % 2)
    colour = np.concatenate(colours)
    return np.concatenate(around, axis=1), [np.flatnonzero(colour == c) for c in (0, 1)]


class UpdateModel:
    """What one end has learned since a key frame. Each key frame starts a new one."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._levels = LevelModel(layout)
        self._around, self._colours = _adjacent_blocks(layout)
        self._bands = np.zeros(layout.blocks, np.int32)
        self._modes = np.zeros(layout.blocks, np.int32)
        self._step_units = 0
        choices = len(layout.band_edges(key=True))
        self._band_tables = np.full((2, _BAND_CONTEXTS, choices), COUNTS_PER_SYMBOL / 4)
        self._band_tables[0, :, 0] = COUNTS_PER_SYMBOL * 4  # between key frames most blocks rest
        self._mode_table = np.full((MODES, MODES), COUNTS_PER_SYMBOL / 4)
        self._mode_table[:, 0] = COUNTS_PER_SYMBOL * 4
        self._new_step_table = np.full((1, 2), float(COUNTS_PER_SYMBOL))

    def write(self, writer: SymbolWriter, update: Update) -> None:
        self._code_plan(writer, update.key, update.step_units, update.bands, update.modes)
        self._levels.code(writer, update.key, update.bands[update.bands > 0], update.levels)

    def read(self, reader: SymbolReader, key: bool) -> Update:
        unknown = np.zeros(self._layout.blocks, np.uint8)
        self._code_plan(reader, key, 1, unknown, unknown)
        bands = self._bands.astype(np.uint8)
        modes = self._modes.astype(np.uint8) * (bands > 0)
        levels = np.zeros((np.count_nonzero(bands), self._layout.schedule.count(key)), np.int16)
        self._levels.code(reader, key, bands[bands > 0], levels)
        return Update(key, self._step_units, bands, modes, levels)

    def _code_plan(
        self,
        coder: SymbolCoder,
        key: bool,
        step_units: int,
        bands: NDArray[np.uint8],
        modes: NDArray[np.uint8],
    ) -> None:
        """Codes all but the levels, and remembers it. A reader passes placeholders."""
        is_new = np.array([step_units != self._step_units], np.int32)
        coder.code(self._new_step_table, np.zeros(1, np.uint8), is_new)
        if is_new[0]:
            step = np.array([step_units - 1], np.int32)
            coder.code_uniform(np.array([MAX_STEP_UNITS], np.int32), step)
            self._step_units = int(step[0]) + 1

        if self._layout.schedule.adaptive:
            self._code_bands(coder, key, bands)
        else:
            self._bands[:] = len(self._layout.band_edges(key)) - 1
        sending = np.flatnonzero(self._bands)
        symbols = modes[sending].astype(np.int32)
        coder.code(self._mode_table, self._modes[sending].astype(np.uint8), symbols)
        self._modes[sending] = symbols

    def _code_bands(self, coder: SymbolCoder, key: bool, bands: NDArray[np.uint8]) -> None:
        """Black squares first, so that the white ones know this frame's neighbours."""
        for colour, blocks in enumerate(self._colours):
            own = _OWN_CLASSES.searchsorted(self._bands[blocks], "right")
            around = _AROUND_CLASSES.searchsorted(
                self._bands[self._around[:, blocks]].sum(0), "right"
            )
            contexts = (around * (len(_OWN_CLASSES) + 1) + own) * 2 + colour
            symbols = bands[blocks].astype(np.int32)
            coder.code(self._band_tables[int(key)], contexts.astype(np.uint8), symbols)
            self._bands[blocks] = symbols
