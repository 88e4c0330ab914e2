"""From a picture to its objects: pre-processing, the network and non-maximum suppression."""

from __future__ import annotations

from functools import cache
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from edge.ccn_yolo.geometry import LEVELS_PER_UNIT, MAX_LOG_DISTANCE, STRIDES, cells
from edge.ccn_yolo.model import network, read_notes
from protocol.detections import Detections
from protocol.pictures import Picture, PictureFormat, Plane
from trt_engines.backend import Backend
from trt_engines.selection import open_runner

NMS_IOU = 0.5
MAX_CANDIDATES = 2000
MAX_OBJECTS = 300


@cache
def _input_values(full_range: bool, chroma: bool) -> NDArray[np.float32]:
    """The network's input for each 8-bit value."""
    values = np.arange(256.0)
    if not full_range:
        values = 128 + (values - 128) * 255 / 224 if chroma else (values - 16) * 255 / 219
    return ((values.clip(0, 255) - 128) / LEVELS_PER_UNIT).astype(np.float32)


def _resized(plane: Plane, width: int, height: int) -> Plane:
    # Halving first averages away what bilinear sampling would alias, and takes a fast path.
    while plane.shape[0] >= 2 * height and plane.shape[1] >= 2 * width:
        plane = np.asarray(cv2.resize(plane, (plane.shape[1] // 2, plane.shape[0] // 2)))
    return np.asarray(cv2.resize(plane, (width, height)))


def fitted_size(form: PictureFormat, long_side: int) -> tuple[int, int]:
    shown = (form.width * form.pixel_aspect[0] / form.pixel_aspect[1], form.height)
    width, height = (max(1, round(side * long_side / max(shown))) for side in shown)
    return width, height


def network_input(picture: Picture, width: int, height: int) -> NDArray[np.float32]:
    """The picture at that size, padded with grey to whole cells. Missing chroma stays grey too."""
    padded = [side + -side % STRIDES[-1] for side in (height, width)]
    tensor = np.zeros((1, 3, *padded), np.float32)
    for index, plane in enumerate(picture.planes):
        values = _input_values(picture.format.full_range, chroma=index > 0)
        tensor[0, index, :height, :width] = cv2.LUT(_resized(plane, width, height), values)
    return tensor


class Detector:
    """Belongs to the thread that made it."""

    def __init__(self, path: Path, confidence: float, backend: Backend = Backend.auto) -> None:
        self._notes = read_notes(path)
        self.runner = open_runner(network(path, len(self._notes.labels)), backend)
        with np.errstate(divide="ignore"):
            self._lowest_logit = float(np.log(confidence) - np.log1p(-confidence))

    def __call__(self, picture: Picture) -> Detections:
        form = picture.format
        width, height = fitted_size(form, self._notes.long_side)
        tensor = network_input(picture, width, height)
        output = self.runner(tensor)[0][0]

        cell, label = np.nonzero(output[:, 4:] >= self._lowest_logit)
        best = np.argsort(-output[cell, 4 + label], kind="stable")[:MAX_CANDIDATES]
        cell, label = cell[best], label[best]
        scores = (0.5 + 0.5 * np.tanh(output[cell, 4 + label] / 2)).astype(np.float32)
        grid = cells(*tensor.shape[2:])[cell]
        reach = np.exp(np.minimum(output[cell, :4], MAX_LOG_DISTANCE)) * grid[:, 2:]
        corners = np.hstack([grid[:, :2] - reach[:, :2], grid[:, :2] + reach[:, 2:]])
        shares = (corners / [width, height, width, height]).clip(0, 1)
        boxes = (shares * [form.width, form.height, form.width, form.height]).astype(np.float32)

        sizes = boxes[:, 2:] - boxes[:, :2]
        rectangles = np.hstack([boxes[:, :2], sizes]).tolist()
        survivors = cv2.dnn.NMSBoxesBatched(rectangles, scores.tolist(), label.tolist(), 0, NMS_IOU)
        kept = [index for index in survivors if sizes[index].all()][:MAX_OBJECTS]
        labels = tuple(self._notes.labels[index] for index in label[kept])
        return Detections(boxes[kept], scores[kept], labels)

    def __enter__(self) -> Detector:
        return self

    def __exit__(self, *exception: object) -> None:
        self.runner.close()
