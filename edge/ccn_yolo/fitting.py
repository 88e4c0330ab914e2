"""Fits a picture into a network's input, keeping the shape in which it is shown."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from protocol.pictures import PictureFormat, Plane


@dataclass(frozen=True, eq=False)
class Fitted:
    """A network's input, and the rectangle that the picture takes up in it."""

    tensor: NDArray[np.float32]
    width: int
    height: int
    left: int = 0
    top: int = 0

    def shares(self, corners: NDArray[np.floating]) -> NDArray[np.float64]:
        """Boxes in the input's pixels, as shares of the picture's size."""
        origin, size = np.array([(self.left, self.top) * 2, (self.width, self.height) * 2])
        return np.asarray((corners - origin) / size).clip(0, 1)


def fitted_size(form: PictureFormat, max_width: int, max_height: int) -> tuple[int, int]:
    width = form.width * form.pixel_aspect[0] / form.pixel_aspect[1]
    scale = min(max_width / width, max_height / form.height)
    return max(1, round(width * scale)), max(1, round(form.height * scale))


def resized(plane: Plane, width: int, height: int) -> Plane:
    # Halving first averages away what bilinear sampling would alias, and takes a fast path.
    while plane.shape[0] >= 2 * height and plane.shape[1] >= 2 * width:
        plane = np.asarray(cv2.resize(plane, (plane.shape[1] // 2, plane.shape[0] // 2)))
    return np.asarray(cv2.resize(plane, (width, height)))
