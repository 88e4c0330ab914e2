"""Fits a picture into a network's input, keeping the shape in which it is shown."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from protocol.pictures import PictureFormat, Plane


@dataclass(frozen=True, eq=False)
class Placement:
    """The rectangle that a picture takes up in a network's input."""

    room: tuple[int, int]  # the input's height and width
    width: int
    height: int
    left: int = 0
    top: int = 0

    def in_source(self, corners: NDArray[np.float32], form: PictureFormat) -> NDArray[np.float32]:
        """From boxes in the input's pixels to boxes inside the picture, in its own."""
        placed = (self.left, self.top), (self.width, self.height), (form.width, form.height)
        origin, size, source = np.array([pair * 2 for pair in placed], np.float32)
        return np.minimum(np.maximum((corners - origin) / size, 0), 1, order="C") * source


@dataclass(frozen=True, eq=False, kw_only=True)
class Fitted(Placement):
    tensor: NDArray[np.float32]


def fitted_size(form: PictureFormat, max_width: int, max_height: int) -> tuple[int, int]:
    width = form.width * form.pixel_aspect[0] / form.pixel_aspect[1]
    scale = min(max_width / width, max_height / form.height)
    return max(1, round(width * scale)), max(1, round(form.height * scale))


def part_to_halve(shape: tuple[int, ...], width: int, height: int) -> tuple[slice, slice] | None:
    """Halving a large plane first averages away most of what bilinear sampling would alias.

    Gives its rows and columns: an even number, which is quick, and under four rows an output row.
    """
    rows, columns = shape
    if rows < 2 * height or columns < 2 * width:
        return None
    stride = rows // (2 * height)
    span = (-(-rows // stride) // 2 * 2 - 1) * stride + 1
    top = (rows - span) // 2
    return slice(top, top + span, stride), slice(0, columns // 2 * 2, 1)


def halved_if_large(plane: Plane, width: int, height: int) -> Plane:
    part = part_to_halve(plane.shape, width, height)
    return plane if part is None else np.asarray(cv2.resize(plane[part], None, fx=0.5, fy=0.5))


def resized(plane: Plane, width: int, height: int) -> Plane:
    return np.asarray(cv2.resize(halved_if_large(plane, width, height), (width, height)))
