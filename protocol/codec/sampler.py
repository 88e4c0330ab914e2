"""The edge's half of the closed loop: pictures in, quantised updates out."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from protocol.codec.changes import take_changed
from protocol.codec.layout import Layout
from protocol.codec.quantiser import quantise
from protocol.codec.state import (
    FOCUSED,
    MAX_STEP_UNITS,
    UNITS_PER_LEVEL,
    BlockState,
    Update,
    block_steps,
)
from protocol.pictures import Picture

FIXED_STEP = 1.5  # for fixed schedules: fine enough to cost under 0.05 dB
KEY_STEP_SHARE = 0.75  # a key frame's detail is reused by every block that then stays still
MAX_LUMA_ERROR = 0.125  # mean squared, in steps squared; grain would otherwise reach twice this
RETRY_STEP_SHARE = 0.85
RETRIES = 5


class Sampler:
    """Senses and quantises the frames of one layout, and keeps the state that the cloud will."""

    def __init__(self, layout: Layout) -> None:
        self.state = BlockState(layout)
        self._layout = layout
        block = layout.operator.block
        self._sensed = np.zeros((layout.blocks, block, block), np.uint8)
        self._errors = np.zeros(layout.blocks, np.float32)
        self._drift = np.zeros(layout.blocks, np.float32)

    def sample(
        self, picture: Picture, *, key: bool, step: float, focus: NDArray[np.float32] | None = None
    ) -> Update:
        """`step` is in 8-bit levels. Blocks under the `focus` boxes, (n, 4), get a finer one."""
        layout = self._layout
        adaptive, nested = layout.schedule.adaptive, layout.operator.nested
        blocks = self._take_changed(picture, step, everything=key or not adaptive)
        pixels = self._sensed[blocks].astype(np.float32)
        pixels -= 128
        measured = np.ascontiguousarray(
            layout.operator.at(layout.schedule.count(key)).sense(pixels)
        )
        modes = self._focused(focus if adaptive else None)[blocks]
        if key:
            self.state.units[:] = 0

        edges, luma = layout.band_edges(key), layout.spans[0]
        ceiling = MAX_LUMA_ERROR * step**2 * layout.format.width * layout.format.height
        wanted = step * layout.operator.gain * (KEY_STEP_SHARE if key and adaptive else 1)
        for retry in range(RETRIES + 1):
            units = round(wanted * RETRY_STEP_SHARE**retry * UNITS_PER_LEVEL)
            units = min(max(units, 1), MAX_STEP_UNITS)
            levels, bands, restarts, self._errors[blocks] = quantise(
                measured,
                self.state.units,
                blocks,
                block_steps(units, modes),
                edges,
                adaptive,
                nested,
            )
            # Only an orthonormal operator's measurement error is the picture's error.
            if not (adaptive and nested) or (self._errors + self._drift)[luma].sum() <= ceiling:
                break

        all_bands, all_modes = np.zeros((2, layout.blocks), np.uint8)
        all_bands[blocks], all_modes[blocks] = bands, (modes | restarts) * (bands > 0)
        update = Update(key, units, all_bands, all_modes, levels[bands > 0])
        self.state.apply(update)
        return update

    def _take_changed(self, picture: Picture, step: float, everything: bool) -> NDArray[np.int64]:
        block = self._layout.operator.block
        changed = np.full(self._layout.blocks, everything)
        for plane, span in zip(picture.planes, self._layout.spans, strict=True):
            padded = np.pad(plane, [(0, -side % block) for side in plane.shape], mode="edge")
            padded = np.ascontiguousarray(padded)
            take_changed(padded, self._sensed[span], float(step), changed[span], self._drift[span])
        return np.flatnonzero(changed)

    def _focused(self, boxes: NDArray[np.float32] | None) -> NDArray[np.uint8]:
        layout = self._layout
        modes = np.zeros(layout.blocks, np.uint8)
        if boxes is None:
            return modes
        for index, (grid, span) in enumerate(zip(layout.grids, layout.spans, strict=True)):
            in_blocks = boxes / (layout.operator.block * (2 if index else 1))
            for left, top, right, bottom in in_blocks.clip(0).astype(int).tolist():
                modes[span].reshape(grid)[top : bottom + 1, left : right + 1] = FOCUSED
        return modes
