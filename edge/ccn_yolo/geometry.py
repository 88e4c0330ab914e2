"""The detector's input scale and output grid, shared by inference and training."""

from __future__ import annotations

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

STRIDES = (8, 16, 32)
MAX_LOG_DISTANCE = 5.0  # in strides, from a cell to a side of its box
LEVELS_PER_UNIT = 64  # the network reads (pixel - 128) / 64, so its zero padding is mid-grey


@lru_cache(maxsize=16)
def cells(height: int, width: int, strides: tuple[int, ...] = STRIDES) -> NDArray[np.float32]:
    """Centre x, centre y and stride of each output cell, (cells, 3), in the network's order."""
    levels = []
    for stride in strides:
        y, x = (np.mgrid[: height // stride, : width // stride].reshape(2, -1) + 0.5) * stride
        levels.append(np.stack([x, y, np.full_like(x, stride)], axis=1))
    return np.concatenate(levels).astype(np.float32)
