"""What the measurements say about a frame, in the form that CSVideoNet works with."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from cloud.csvideonet.projecting import residual_of
from cloud.csvideonet.shapes import BLEND_CUE, CUE_CELL, CUES, LEVELS_PER_UNIT, STEP_CUE
from protocol.codec.update import MeasuredPlane
from protocol.sensing.maps import Array, BlockMap, OrderedMap, from_blocks, to_blocks
from protocol.sensing.operators import Learned, Operator

SLACK = 0.35  # how far the picture may stray from a quantised measurement, in steps


@dataclass(frozen=True, eq=False)
class Evidence:
    """The luma measurements of a batch of frames, as NumPy arrays or as torch tensors."""

    map: BlockMap
    values: Array | None  # (blocks, count), in the network's units; None if they are complete
    linear: Array  # (N, 1, H, W): what the linear decoder makes of them
    cues: Array  # (N, CUES, H / 8, W / 8)
    slack: Array | None  # (blocks, 1); None where the step is too fine to matter
    changed: Array | None  # (N, 1, H, W): 1 in the blocks that changed; None if all did

    def residual(self, guess: Array) -> Array:
        """What the measurements add to `guess`, taking them at face value."""
        if self.values is None:
            return self.linear - guess
        if isinstance(self.map, OrderedMap) and isinstance(guess, np.ndarray):
            return residual_of(self.map, self.linear, guess)
        return self._picture(self.map.estimate(self._missed(guess)))

    def fitted(self, guess: Array) -> tuple[Array, Array]:
        """The likeliest picture near `guess` that the measurements allow, and the residual."""
        residual = self.residual(guess)
        if self.slack is None:
            return guess + residual, residual
        return guess + self._picture(self.map.estimate(self._excess(guess))), residual

    def projected(self, guess: Array) -> Array:
        """The nearest picture to `guess` that the measurements allow."""
        if self.slack is None and isinstance(self.map, OrderedMap):
            return guess + self.residual(guess)
        return guess + self._picture(self.map.invert(self._excess(guess)))

    def _picture(self, blocks: Array) -> Array:
        return from_blocks(blocks, self.linear.shape)

    def _missed(self, guess: Array) -> Array:
        if self.values is None:
            return self.map.sense(to_blocks(self.linear - guess, self.map.block))
        return self.values - self.map.sense(to_blocks(guess, self.map.block))

    def _excess(self, guess: Array) -> Array:
        missed = self._missed(guess)
        return missed if self.slack is None else missed - missed.clip(-self.slack, self.slack)


Convert = Callable[[NDArray[np.generic]], Array]
_copies: WeakKeyDictionary[Convert, WeakKeyDictionary[BlockMap, BlockMap]] = WeakKeyDictionary()


def _converted(block_map: BlockMap, convert: Convert) -> BlockMap:
    """Kept only while both arguments live, so that a GPU's copies go with their decoder."""
    copies = _copies.setdefault(convert, WeakKeyDictionary())
    if block_map not in copies:
        copies[block_map] = block_map.converted(convert)
    return copies[block_map]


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
    convert: Convert = np.asarray,
) -> Evidence:
    """Batches `planes` of one shape, `age` frames after their key frame.

    `next_key_in` counts the frames until the next key frame, if the decoder is to look ahead.
    """
    (height, width), count = planes[0].shape, planes[0].values.shape[1] or operator.max_count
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

    values = slack = changed = None
    if planes[0].pixels is None:
        block_map = _converted(operator.at(count), convert)
        values = convert(np.concatenate([plane.values for plane in planes])) / LEVELS_PER_UNIT
        linear = from_blocks(block_map.estimate(values), (len(planes), 1, height, width))
    else:
        assert isinstance(operator, Learned)
        block_map = operator.unordered().converted(convert)
        pixels = convert(np.array([plane.pixels for plane in planes], np.float32))
        linear = (pixels[:, None] - 128) / LEVELS_PER_UNIT
    if adaptive:
        slack = convert(steps[:, None] * np.float32(SLACK / LEVELS_PER_UNIT))
    if adaptive and age:
        flags = np.concatenate([plane.changed for plane in planes])
        changed = convert(_spread(flags, (height, width), operator.block)[:, None])
    return Evidence(block_map, values, linear, convert(cues), slack, changed)
