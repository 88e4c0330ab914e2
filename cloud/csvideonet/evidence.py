"""What the measurements say about a frame, in the form that CSVideoNet works with."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cloud.csvideonet.shapes import BLEND_CUE, CUE_CELL, CUES, LEVELS_PER_UNIT, STEP_CUE
from protocol.codec.state import MeasuredPlane
from protocol.sensing.maps import Array, BlockMap, from_blocks, to_blocks
from protocol.sensing.operators import Operator

# How far the truth may lie from a quantised value, in steps. The dead zone widens the second.
SLACK_IF_MOVED = 0.5
SLACK_IF_KEPT = 0.8


@dataclass(frozen=True, eq=False)
class Evidence:
    """The luma measurements of a batch of frames, as NumPy arrays or as torch tensors."""

    map: BlockMap
    shape: tuple[int, int, int, int]
    values: Array  # (blocks, count), in the network's units
    cues: Array  # (N, CUES, H / 8, W / 8)
    slack: Array | None  # like `values`; None where the step is too fine to matter
    arrived: Array | None  # (N, 1, H, W): 1 in the blocks that sent anything; None if all did

    @cached_property
    def linear(self) -> Array:
        return from_blocks(self.map.estimate(self.values), self.shape)

    def residual(self, guess: Array) -> Array:
        """What the measurements add to `guess`, taking them at face value."""
        if self.values.shape[1] == self.map.block**2:
            return self.linear - guess
        missed = self.values - self.map.sense(to_blocks(guess, self.map.block))
        return from_blocks(self.map.estimate(missed), self.shape)

    def fitted(self, guess: Array) -> tuple[Array, Array]:
        """The likeliest picture near `guess` that the measurements allow, and the residual."""
        residual = self.residual(guess)
        if self.slack is None:
            return guess + residual, residual
        return guess + from_blocks(self.map.estimate(self._excess(guess)), self.shape), residual

    def projected(self, guess: Array) -> Array:
        """The nearest picture to `guess` that the measurements allow."""
        return guess + from_blocks(self.map.invert(self._excess(guess)), self.shape)

    def _excess(self, guess: Array) -> Array:
        missed = self.values - self.map.sense(to_blocks(guess, self.map.block))
        return missed if self.slack is None else missed - missed.clip(-self.slack, self.slack)


def _spread(per_block: NDArray[np.generic], shape: Sequence[int], block: int) -> Array:
    """One value a block to (N, H, W) planes of `shape`."""
    grid = per_block.reshape(-1, shape[0] // block, shape[1] // block).astype(np.float32)
    return grid.repeat(block, 2).repeat(block, 1)


def gather_evidence(
    planes: Sequence[MeasuredPlane],
    operator: Operator,
    *,
    adaptive: bool,
    age: int,
    next_key_in: int | None = None,
    convert: Callable[[NDArray[np.generic]], Array] = np.asarray,
) -> Evidence:
    """Batches `planes` of one shape, `age` frames after their key frame.

    `next_key_in` counts the frames until the next key frame, if the decoder is to look ahead.
    """
    (height, width), count = planes[0].shape, planes[0].values.shape[1]
    values = np.concatenate([plane.values for plane in planes]) / np.float32(LEVELS_PER_UNIT)
    counts = np.concatenate([plane.counts for plane in planes])
    steps = np.concatenate([plane.steps for plane in planes]) * np.float32(adaptive)

    side = operator.block // CUE_CELL
    cells = (height // CUE_CELL, width // CUE_CELL)
    cues = np.empty((len(planes), CUES, *cells), np.float32)
    cues[:, BLEND_CUE] = 0.5 if adaptive else age / (age + next_key_in) if next_key_in else 0
    cues[:, 1] = next_key_in is not None
    cues[:, 2] = min(age, 8) / 8
    cues[:, 3] = np.log2(count / operator.block**2) / 3 + 1
    cues[:, 4] = not operator.nested
    cues[:, 5] = 1 - min(operator.gain, 1)
    cues[:, 6] = _spread(np.sqrt(counts / count), cells, side)
    cues[:, STEP_CUE] = _spread(np.sqrt(steps / operator.gain) / 4, cells, side)
    cues[:, 8] = (np.arange(cells[1]) % side * 2 + 1) / side - 1
    cues[:, 9] = (np.arange(cells[0])[:, None] % side * 2 + 1) / side - 1

    slack = arrived = None
    if adaptive:
        moved = np.concatenate([plane.moved for plane in planes])
        in_steps = np.where(moved, np.float32(SLACK_IF_MOVED), np.float32(SLACK_IF_KEPT))
        slack = convert(in_steps * (steps[:, None] / np.float32(LEVELS_PER_UNIT)))
        arrived = convert(_spread(counts > 0, (height, width), operator.block)[:, None])
    block_map = operator.at(count).converted(convert)
    shape = (len(planes), 1, height, width)
    return Evidence(block_map, shape, convert(values), convert(cues), slack, arrived)
