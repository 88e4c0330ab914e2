"""Between RGB and the YUV planes of a picture, for each range and matrix."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from protocol.pictures import Picture, PictureFormat

NEUTRAL_CHROMA = 128

_RED_AND_BLUE_WEIGHTS = {"bt601": (0.299, 0.114), "bt709": (0.2126, 0.0722)}


def to_rgb(picture: Picture) -> NDArray[np.uint8]:
    """The picture as (H, W, 3) uint8 RGB, with black at 0 and white at 255."""
    form = picture.format
    luma, *chroma = picture.planes
    # Doubling and then cropping keeps chroma over its luma when a side is odd.
    doubled = [cv2.resize(plane, None, fx=2, fy=2)[: form.height, : form.width] for plane in chroma]
    return planes_to_rgb([luma, *doubled], form)


def planes_to_rgb(planes: Sequence[cv2.typing.MatLike], form: PictureFormat) -> NDArray[np.uint8]:
    """The same for planes that are all of one size, whatever `form` says that is."""
    neutral = [np.full(planes[0].shape, NEUTRAL_CHROMA, np.uint8)] * 2 if form.gray else []
    yuv_to_rgb = np.linalg.inv(_rgb_to_yuv(form.full_range, form.matrix))
    return _transform(cv2.merge([*planes, *neutral]), yuv_to_rgb[:3])


def from_rgb(
    rgb: NDArray[np.uint8], *, full_range: bool = True, matrix: Literal["bt601", "bt709"] = "bt601"
) -> Picture:
    """A 4:2:0 picture from (H, W, 3) uint8 RGB. The defaults are JPEG's."""
    height, width = rgb.shape[:2]
    form = PictureFormat(width, height, full_range=full_range, matrix=matrix)
    yuv = _transform(rgb, _rgb_to_yuv(full_range, matrix)[:3])
    even = cv2.copyMakeBorder(yuv, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
    halved = cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    planes = (cv2.extractChannel(yuv, 0), *cv2.split(halved)[1:])
    return Picture(form, tuple(np.asarray(plane, np.uint8) for plane in planes))


@cache
def _rgb_to_yuv(full_range: bool, matrix: str) -> NDArray[np.float64]:
    """The 4x4 map from (R, G, B, 1) to (Y, U, V, 1), all in 8-bit levels."""
    red, blue = _RED_AND_BLUE_WEIGHTS[matrix]
    black, luma_levels, chroma_levels = (0, 255, 255) if full_range else (16, 219, 224)
    y = np.array([red, 1 - red - blue, blue])
    u = (np.array([0, 0, 1]) - y) / (2 * (1 - blue))
    v = (np.array([1, 0, 0]) - y) / (2 * (1 - red))
    affine = np.eye(4)
    affine[:3, :3] = np.array([y * luma_levels, u * chroma_levels, v * chroma_levels]) / 255
    affine[:3, 3] = black, NEUTRAL_CHROMA, NEUTRAL_CHROMA
    return affine


def _transform(pixels: cv2.typing.MatLike, affine: NDArray[np.floating]) -> NDArray[np.uint8]:
    return np.asarray(cv2.transform(pixels, affine), np.uint8)
