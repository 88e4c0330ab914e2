"""Turns pictures upright, as a player does with a video's display matrix."""

from __future__ import annotations

import math
from dataclasses import replace

import cv2
import numpy as np
from av import VideoFrame
from av.sidedata.sidedata import SideDataContainer

from protocol.pictures import Picture


def upright(picture: Picture, frame: VideoFrame) -> Picture:
    """Applies the frame's quarter turns and mirroring. Other angles go to the nearest quarter."""
    a, b, c, d = _display_matrix(frame)
    form, planes = picture.format, list(picture.planes)
    rightward, downward = a, d
    if abs(b) > abs(a):
        rightward, downward = c, b
        form = replace(
            form, width=form.height, height=form.width, pixel_aspect=form.pixel_aspect[::-1]
        )
        planes = [np.asarray(cv2.transpose(plane), np.uint8) for plane in planes]
    if rightward < 0:
        planes = [np.asarray(cv2.flip(plane, 1), np.uint8) for plane in planes]
    if downward < 0:
        planes = [np.asarray(cv2.flip(plane, 0), np.uint8) for plane in planes]
    return Picture(form, tuple(planes))


def _display_matrix(frame: VideoFrame) -> tuple[float, float, float, float]:
    """(a, b, c, d), such that the stored pixel (x, y) is shown at (a x + c y, b x + d y)."""
    try:
        # `frame.side_data` would tie the frame into a cycle that only the garbage collector frees.
        matrix = SideDataContainer(frame).get("DISPLAYMATRIX")  # type: ignore[call-arg]
    except ValueError:
        # PyAV 17 refuses side data that it cannot name, such as EXIF, but still gives the angle.
        angle = math.radians(frame.rotation)
        return math.cos(angle), -math.sin(angle), math.sin(angle), math.cos(angle)
    if matrix is None:
        return 1, 0, 0, 1
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    return a, b, c, d
