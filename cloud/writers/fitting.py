"""Fits a picture into a video that began at another size, range or matrix."""

from __future__ import annotations

from dataclasses import replace

import cv2
import numpy as np

from protocol.colour import NEUTRAL_CHROMA, from_rgb, to_rgb
from protocol.pictures import Picture, PictureFormat


def fit(picture: Picture, target: PictureFormat) -> Picture:
    """The picture in the colour format `target`: whole, undistorted and centred on black."""
    if picture.format == target:
        return picture
    if replace(picture.format, gray=False) == target:
        neutral = np.full(target.plane_shapes[1], NEUTRAL_CHROMA, np.uint8)
        return Picture(target, (picture.planes[0], neutral, neutral))

    widening = _shown_aspect(picture.format) / _shown_aspect(target)
    width = max(1, round(target.width * min(1, widening)))
    height = max(1, round(target.height / max(1, widening)))
    interpolation = cv2.INTER_AREA if width < picture.format.width else cv2.INTER_LINEAR
    left, top = (target.width - width) // 2, (target.height - height) // 2
    canvas = np.zeros((target.height, target.width, 3), np.uint8)
    canvas[top : top + height, left : left + width] = cv2.resize(
        to_rgb(picture), (width, height), interpolation=interpolation
    )
    fitted = from_rgb(canvas, full_range=target.full_range, matrix=target.matrix)
    return Picture(target, fitted.planes)


def _shown_aspect(form: PictureFormat) -> float:
    return form.width * form.pixel_aspect[0] / (form.height * form.pixel_aspect[1])
