"""The integer state that both ends keep for each block, and the updates that change it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

from protocol.codec.layout import Layout

UNITS_PER_LEVEL = 16  # states and steps are fixed-point numbers
MAX_STEP_UNITS = 8191
MAX_LEVEL = 32767
_MAX_STATE = 1 << 22  # far past any picture; keeps a corrupt stream from overflowing

# A block's mode is a sum of these.
FOCUSED = 1  # it lies under a detection and takes the finer step
RESTARTED = 2  # all but its first measurement start again from zero, as the old ones mislead
MODES = 4


@dataclass(frozen=True, eq=False)
class Update:
    """One frame, quantised. `levels` has a row for each block whose `bands` is not zero."""

    key: bool
    step_units: int
    bands: NDArray[np.uint8]  # (blocks,): how many leading bands each block sends
    modes: NDArray[np.uint8]  # (blocks,)
    levels: NDArray[np.int16]  # (sending blocks, count): changes, in steps


def block_steps(step_units: int, modes: NDArray[np.uint8]) -> NDArray[np.int32]:
    return np.where(modes & FOCUSED, (step_units * 3 + 3) // 4, step_units).astype(np.int32)


@dataclass(frozen=True, eq=False)
class MeasuredPlane:
    """What is known about one plane of one frame, block by block in row order."""

    shape: tuple[int, int]  # in pixels, padded to whole blocks
    values: NDArray[np.float32]  # (blocks, count)
    counts: NDArray[np.int64]  # (blocks,): measurements that arrived with this frame
    steps: NDArray[np.float32]  # (blocks,)
    moved: NDArray[np.bool_]  # (blocks, count): the values that this frame changed


@njit(cache=True, nogil=True)
def _add(
    state: NDArray[np.int32],
    blocks: NDArray[np.int64],
    counts: NDArray[np.int64],
    steps: NDArray[np.int32],
    modes: NDArray[np.uint8],
    levels: NDArray[np.int16],
) -> None:
    for row, block in enumerate(blocks):
        values = state[block]
        if modes[block] & RESTARTED:
            values[1:] = 0
        for k in range(counts[block]):
            values[k] = min(max(values[k] + levels[row, k] * steps[block], -_MAX_STATE), _MAX_STATE)


class BlockState:
    """The latest quantised measurements of every block."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.units = np.zeros((layout.blocks, layout.schedule.key_count), np.int32)

    def apply(self, update: Update) -> None:
        if update.key:
            self.units[:] = 0
        counts = self.layout.band_edges(update.key)[update.bands]
        steps = block_steps(update.step_units, update.modes)
        _add(self.units, np.flatnonzero(update.bands), counts, steps, update.modes, update.levels)

    def planes(self, update: Update) -> tuple[MeasuredPlane, ...]:
        """A snapshot of the state, to be taken straight after applying `update`."""
        layout, scale = self.layout, np.float32(1 / UNITS_PER_LEVEL)
        values = self.units[:, : layout.schedule.count(update.key)].astype(np.float32)
        values *= scale
        moved = np.zeros(values.shape, np.bool_)
        moved[update.bands > 0] = update.levels != 0
        counts = layout.band_edges(update.key)[update.bands]
        steps = block_steps(update.step_units, update.modes).astype(np.float32) * scale
        block = layout.operator.block
        return tuple(
            MeasuredPlane((rows * block, columns * block), values[s], counts[s], steps[s], moved[s])
            for (rows, columns), s in zip(layout.grids, layout.spans, strict=True)
        )
