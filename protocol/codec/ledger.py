"""What the edge remembers of each block, so that it knows which to sense again and how finely."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from protocol.codec.layout import Layout
from protocol.codec.update import FOCUSED
from protocol.lanes import kernel

REFINE_BELOW = 0.7  # of the step at which a resting block was last sensed

Floats = NDArray[np.float32]
_NO_BOXES = np.zeros((0, 4), np.float32)


@kernel
def _aim(
    boxes: Floats,
    grids: NDArray[np.int64],
    block: int,
    step: float,
    focus_share: float,
    everything: bool,
    sensed_at: Floats,
    focus: NDArray[np.uint8],
    steps: Floats,
    wanted: NDArray[np.bool_],
) -> None:
    first, focus[:] = 0, 0
    for plane in range(len(grids)):
        rows, columns, side = grids[plane, 0], grids[plane, 1], block * (2 if plane else 1)
        for box in range(len(boxes)):
            left, top = int(max(boxes[box, 0], 0) / side), int(max(boxes[box, 1], 0) / side)
            right, bottom = int(max(boxes[box, 2], 0) / side), int(max(boxes[box, 3], 0) / side)
            for row in range(max(top, 0), min(bottom + 1, rows)):
                for column in range(max(left, 0), min(right + 1, columns)):
                    focus[first + row * columns + column] = FOCUSED
        first += rows * columns
    for index in range(len(steps)):
        steps[index] = step * focus_share if focus[index] else step
        wanted[index] = everything or steps[index] < REFINE_BELOW * sensed_at[index]


@kernel
def _error_with(
    errors: Floats, drift: Floats, end: int, blocks: NDArray[np.int64], new_errors: Floats
) -> float:
    total = 0.0
    for block in range(end):
        total += errors[block] + drift[block]
    for row in range(len(blocks)):
        block = blocks[row]
        if block < end:
            total += new_errors[row] - errors[block] - drift[block]
    return total


class Ledger:
    """`focus`, `steps` and `wanted` hold for the frame that was last aimed at."""

    def __init__(self, layout: Layout) -> None:
        self._layout, self._grids = layout, np.array(layout.grids)
        self.focus, self.wanted = np.zeros(layout.blocks, np.uint8), np.zeros(layout.blocks, bool)
        self.steps, self._errors, self._sensed_at = np.zeros((3, layout.blocks), np.float32)

    def aim(self, step: float, focus_share: float, boxes: Floats | None, everything: bool) -> None:
        """A block is wanted if it now takes a much finer step than it was last sensed at."""
        _aim(
            _NO_BOXES if boxes is None else np.require(boxes, np.float32, ["C", "W"]),
            self._grids,
            self._layout.operator.block,
            float(step),
            float(focus_share),
            everything,
            self._sensed_at,
            self.focus,
            self.steps,
            self.wanted,
        )

    def luma_error(self, drift: Floats, blocks: NDArray[np.int64], errors: Floats) -> float:
        """Squared and summed, if the `blocks` were left with these `errors`."""
        return _error_with(self._errors, drift, self._layout.spans[0].stop, blocks, errors)

    def note(self, blocks: NDArray[np.int64], errors: Floats, step_share: float) -> None:
        """The `blocks` were quantised at that share of the steps aimed at."""
        self._errors[blocks], self._sensed_at[blocks] = errors, self.steps[blocks] * step_share
