"""CCN-YOLO's way in and way out, each in one pass. In NumPy they add a quarter to its time.

Their types are stated, so they load on import and no frame waits for the compiler.
"""

from __future__ import annotations

import numpy as np
from numba import njit, types
from numpy.typing import NDArray

from protocol.pictures import Plane

Floats = NDArray[np.float32]
_ANY_PLANE = types.Array(types.uint8, 2, "A", readonly=True)
_FLOATS, _INT, _REAL = types.float32[:, ::1], types.int64, types.float64


@njit((_ANY_PLANE, _FLOATS, _INT, _INT, _REAL, _REAL), cache=True, nogil=True, fastmath=True)
def place_resized(
    plane: Plane, out: Floats, width: int, height: int, gain: float, offset: float
) -> None:
    """Writes gain * plane + offset, resized bilinearly, at the top left of `out`."""
    rows, columns = plane.shape
    lefts, shares = np.empty(width, np.uint32), np.empty(width, np.float32)
    for x in range(width):
        at = max((x + 0.5) * columns / width - 0.5, 0.0)
        lefts[x], shares[x] = int(at), at % 1
    line = np.empty(columns + 1, np.float32)
    for y in range(height):
        at = max((y + 0.5) * rows / height - 0.5, 0.0)
        # No copies: this only tells the compiler that the pixels of a row are adjacent.
        upper = np.ascontiguousarray(plane[int(at)])
        lower = np.ascontiguousarray(plane[min(int(at) + 1, rows - 1)])
        above, below = np.float32((1 - at % 1) * gain), np.float32(at % 1 * gain)
        for x in range(columns):
            line[x] = above * upper[x] + below * lower[x] + np.float32(offset)
        line[columns] = line[columns - 1]
        row = out[y]
        for x in range(width):
            left, right = line[lefts[x]], line[lefts[x] + np.uint32(1)]
            row[x] = left + shares[x] * (right - left)


@njit((_FLOATS, _FLOATS, _REAL, _REAL), cache=True, nogil=True, error_model="numpy")
def decode_cells(
    output: Floats, grid: Floats, confidence: float, max_log_distance: float
) -> tuple[Floats, Floats, NDArray[np.int64]]:
    """Corners, score and class of every class of every cell that reaches the `confidence`."""
    lowest_logit, count = np.log(confidence / (1 - confidence)), 0
    room = len(output) * (output.shape[1] - 4)
    corners, scores = np.empty((room, 4), np.float32), np.empty(room, np.float32)
    classes = np.empty(room, np.int64)
    for cell in range(len(output)):
        for label in range(output.shape[1] - 4):
            logit = output[cell, 4 + label]
            if logit >= lowest_logit:
                for side, sign in enumerate((-1, -1, 1, 1)):
                    reach = np.exp(min(output[cell, side], max_log_distance)) * grid[cell, 2]
                    corners[count, side] = grid[cell, side % 2] + sign * reach
                scores[count], classes[count] = 1 / (1 + np.exp(-logit)), label
                count += 1
    return corners[:count], scores[:count], classes[:count]
