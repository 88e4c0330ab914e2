"""One frame's quantised change, and what the cloud knows once it has been applied."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from protocol.pictures import Plane

UNITS_PER_LEVEL = 16  # steps and measurements are fixed-point numbers
MAX_STEP_UNITS = 8191
MAX_LEVEL = 32767

# A block's mode is a sum of these.
FOCUSED = 1  # it lies under a detection and takes the finer step
RESTARTED = 2  # its old detail would mislead, so all but its mean starts again from zero
SPLIT = 4  # times the number of halvings: it is measured in smaller squares
SPLITS = 3
MODES = SPLIT * SPLITS

CELL = 16  # luma pixels a side that share a motion vector
QUARTERS = 4  # vectors count quarters of a luma pixel

Vectors = NDArray[np.int16]  # (rows, columns, 2): x and y from each cell to where it was before


class Steps(NamedTuple):
    """A frame's two quantiser steps, in units."""

    plain: int
    focused: int

    @classmethod
    def near(cls, levels: float, focus_share: float) -> Steps:
        units = (round(levels * share * UNITS_PER_LEVEL) for share in (1, focus_share))
        return cls(*(min(max(step, 1), MAX_STEP_UNITS) for step in units))

    def in_levels(self, modes: NDArray[np.uint8]) -> NDArray[np.float32]:
        return np.divide(self, UNITS_PER_LEVEL).astype(np.float32).take(modes & FOCUSED)


@dataclass(frozen=True, eq=False)
class Update:
    key: bool
    steps: Steps
    bands: NDArray[np.uint8]  # (blocks,): how many leading bands each block sends
    modes: NDArray[np.uint8]  # (blocks,)
    levels: NDArray[np.int16]  # changes in steps: the bands that each block sends, block by block
    vectors: Vectors | None = None


@dataclass(frozen=True, eq=False)
class MeasuredPlane:
    """What is known about one plane of one frame, block by block in row order.

    A complete set of measurements comes as the `pixels` that it determines, any other as `values`.
    """

    shape: tuple[int, int]  # in pixels, padded to whole blocks
    counts: NDArray[np.int64]  # (blocks,): measurements that arrived with this frame
    steps: NDArray[np.float32]  # (blocks,)
    changed: NDArray[np.bool_]  # (blocks,)
    values: NDArray[np.float32]  # (blocks, count); no columns where there are `pixels`
    pixels: Plane | None = None
    vectors: Vectors | None = None
