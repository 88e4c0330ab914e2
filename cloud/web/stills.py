"""Pictures as a browser takes them."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from protocol.colour import planes_to_rgb, to_rgb
from protocol.pictures import Picture, PictureFormat

TILE_SIDE = 960
THUMBNAIL_SIZE = (320, 240)
_MARGIN = 1.6  # a thumbnail shows this many times its object
_SMALLEST_VIEW = 128  # pixels of the source, across
_OUTLINE_RGB = (255, 214, 10)


def aspect(form: PictureFormat) -> float:
    """Width to height, as it is shown."""
    return form.width * form.pixel_aspect[0] / (form.height * form.pixel_aspect[1])


def png(picture: Picture) -> bytes:
    return _encoded(".png", to_rgb(picture))


def tile_jpeg(picture: Picture) -> bytes:
    form = picture.format
    scale = min(1, TILE_SIDE / max(form.width, form.height))
    size = (max(1, round(form.width * scale)), max(1, round(form.height * scale)))
    planes = [cv2.resize(plane, size, interpolation=cv2.INTER_AREA) for plane in picture.planes]
    return _encoded(".jpg", planes_to_rgb(planes, form))


def thumbnail_jpeg(picture: Picture, box: Sequence[float]) -> bytes:
    """An object, outlined in its surroundings."""
    form, size = picture.format, np.array(THUMBNAIL_SIZE)
    whole = np.array([form.width, form.height])
    corners = np.reshape(box, (2, 2)).clip(0, whole)
    shape = size * [form.pixel_aspect[1] / form.pixel_aspect[0], 1]
    zoom = max(*(np.ptp(corners, axis=0) * _MARGIN / shape), _SMALLEST_VIEW / size[0])
    view = np.clip(shape * zoom, 1, whole).astype(int)
    left, top = origin = np.clip(corners.mean(axis=0) - view / 2, 0, whole - view).astype(int)
    scale = size / shape * min(shape / view)
    cut = to_rgb(picture)[top : top + view[1], left : left + view[0]]
    method = cv2.INTER_AREA if scale[1] < 1 else cv2.INTER_CUBIC
    scaled = cv2.resize(cut, np.maximum(1, view * scale).astype(int).tolist(), interpolation=method)
    start, end = ((corners - origin) * scale).astype(int).tolist()
    return _encoded(".jpg", cv2.rectangle(scaled, start, end, _OUTLINE_RGB, 2))


def _encoded(suffix: str, rgb: cv2.typing.MatLike) -> bytes:
    options = [cv2.IMWRITE_JPEG_QUALITY, 82] if suffix == ".jpg" else []
    return cv2.imencode(suffix, cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), options)[1].tobytes()
