"""Draws detections straight on a picture's planes."""

from __future__ import annotations

import zlib
from functools import lru_cache

import cv2
import numpy as np

from protocol.colour import from_rgb
from protocol.detections import Detections
from protocol.pictures import Picture, PictureFormat

# All light, so that black captions read well.
_PALETTE = (
    (255, 214, 10), (64, 224, 255), (255, 140, 200), (255, 160, 60), (90, 255, 110),
    (190, 160, 255), (255, 128, 118), (120, 180, 255), (205, 255, 70), (70, 240, 200),
    (250, 150, 255),
)  # fmt: skip
_FONT = cv2.FONT_HERSHEY_SIMPLEX

Colour = tuple[int, ...]  # Y, then U and V if it has them


def draw_boxes(picture: Picture, detections: Detections) -> Picture:
    """A copy with each object's box and a caption such as "person 0.87", sized to the picture."""
    form = picture.format
    canvas = Picture(form, tuple(plane.copy() for plane in picture.planes))
    zoom = (form.width * form.height / (640 * 480)) ** 0.5
    line = max(1, round(1.6 * zoom))
    font_scale = max(0.35, 0.45 * zoom)

    limits = [form.width, form.height] * 2
    boxes = np.nan_to_num(detections.boxes).clip(0, limits).round().astype(int).tolist()
    objects = zip(boxes, detections.labels, detections.scores.tolist(), strict=True)
    # The best score comes last, on top.
    visible = [
        (box, f"{label} {score:.2f}", _label_colour(label, form))
        for box, label, score in objects
        if box[0] < box[2] and box[1] < box[3]
    ][::-1]
    for box, _, colour in visible:
        # A dark inner edge keeps the box visible on a light background.
        _outline(canvas, box, line + (line + 1) // 2, _black(form))
        _outline(canvas, box, line, colour)
    for box, caption, colour in visible:
        _caption(canvas, caption, box[0], box[1], font_scale, colour)
    return canvas


@lru_cache(maxsize=256)
def _label_colour(label: str, form: PictureFormat) -> Colour:
    if form.gray:
        return (255 if form.full_range else 235,)
    # Python's own hash of a string differs from one process to the next.
    rgb = np.array([[_PALETTE[zlib.crc32(label.encode()) % len(_PALETTE)]]], np.uint8)
    pixel = from_rgb(rgb, full_range=form.full_range, matrix=form.matrix)
    return tuple(int(plane[0, 0]) for plane in pixel.planes)


def _black(form: PictureFormat) -> Colour:
    """Luma alone: what is drawn with it leaves chroma as it is."""
    return (0 if form.full_range else 16,)


def _outline(canvas: Picture, box: list[int], line: int, colour: Colour) -> None:
    left, top, right, bottom = box
    line = min(line, right - left, bottom - top)
    _fill(canvas, left, top, right, top + line, colour)
    _fill(canvas, left, bottom - line, right, bottom, colour)
    _fill(canvas, left, top, left + line, bottom, colour)
    _fill(canvas, right - line, top, right, bottom, colour)


def _caption(
    canvas: Picture, text: str, box_left: int, box_top: int, font_scale: float, colour: Colour
) -> None:
    """Above the box where there is room, and always within the picture."""
    stroke = max(1, round(1.5 * font_scale))
    (text_width, ascent), descent = cv2.getTextSize(text, _FONT, font_scale, stroke)
    margin = 2 * stroke
    width, height = text_width + 2 * margin, ascent + descent + margin
    left = max(0, min(box_left, canvas.format.width - width))
    top = max(0, box_top - height)
    _fill(canvas, left, top, left + width, top + height, colour)
    black = _black(canvas.format)
    baseline = (left + margin, top + stroke + ascent)
    cv2.putText(canvas.planes[0], text, baseline, _FONT, font_scale, black, stroke, cv2.LINE_AA)


def _fill(canvas: Picture, left: int, top: int, right: int, bottom: int, colour: Colour) -> None:
    luma, *chroma = canvas.planes
    luma[top:bottom, left:right] = colour[0]
    for plane, value in zip(chroma, colour[1:], strict=False):
        plane[top // 2 : (bottom + 1) // 2, left // 2 : (right + 1) // 2] = value
