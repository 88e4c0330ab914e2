"""What the paper's modules take. Each works on a batch of 32x32 blocks."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from cloud.csvideonet.shapes import LEVELS_PER_UNIT
from protocol.codec.layout import PAPER_KEY_COUNT, PAPER_OTHER_COUNTS

BLOCK = 32
FEATURES = 16
HIDDEN = 6
MEMORY = 4 * HIDDEN  # the output and the cell of each of the LSTM's two layers
COUNTS = (PAPER_KEY_COUNT, *PAPER_OTHER_COUNTS.values())
SLOTS = sum(COUNTS)


def slot(count: int) -> slice:
    start = sum(COUNTS[: COUNTS.index(count)])
    return slice(start, start + count)


def slotted(measurements: NDArray[np.float32]) -> NDArray[np.float32]:
    """(blocks, count) to (blocks, SLOTS, 1, 1), which gives each count its own dense layer."""
    slots = np.zeros((len(measurements), SLOTS, 1, 1), np.float32)
    slots[:, slot(measurements.shape[1]), 0, 0] = measurements / LEVELS_PER_UNIT
    return slots
