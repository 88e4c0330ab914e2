"""Non-maximum suppression. OpenCV's takes lists, and milliseconds for a crowd."""

from __future__ import annotations

import numpy as np
from numba import njit
from numpy.typing import NDArray

NMS_IOU = 0.5
MAX_CANDIDATES = 2000
MAX_OBJECTS = 300


# Checks bounds, as a foreign model may name any class.
@njit("i8[:](f4[:, :], i8[:], i8[:], b1[:])", cache=True, nogil=True, boundscheck=True)
def survivors(
    boxes: NDArray[np.float32],
    classes: NDArray[np.int64],
    best_first: NDArray[np.int64],
    wanted: NDArray[np.bool_],
) -> NDArray[np.int64]:
    """Those of the `wanted` classes that have an area, and overlap no better one of their class."""
    kept, count, tried = np.empty(MAX_OBJECTS, np.int64), 0, 0
    for index in best_first:
        if count == MAX_OBJECTS or tried == MAX_CANDIDATES:
            break
        tried += wanted[classes[index]]
        left, top, right, bottom = (
            boxes[index, 0],
            boxes[index, 1],
            boxes[index, 2],
            boxes[index, 3],
        )
        if not (wanted[classes[index]] and right > left and bottom > top):
            continue
        for other in kept[:count]:
            if classes[other] == classes[index]:
                across = min(right, boxes[other, 2]) - max(left, boxes[other, 0])
                shared = max(across, 0) * (min(bottom, boxes[other, 3]) - max(top, boxes[other, 1]))
                area = (boxes[other, 2] - boxes[other, 0]) * (boxes[other, 3] - boxes[other, 1])
                if shared > NMS_IOU * (area + (right - left) * (bottom - top) - shared):
                    break
        else:
            kept[count] = index
            count += 1
    return kept[:count]
