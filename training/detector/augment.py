"""Makes the detector's training batches: zoom, shift, flip, mosaic and colour jitter."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from edge.ccn_yolo.geometry import LEVELS_PER_UNIT
from edge.ccn_yolo.labels import meaning
from sparsecam.datasets import Example

MIN_SIDE_PX = 3
MIN_VISIBLE_SHARE = 0.25


class Batch(NamedTuple):
    pictures: Tensor  # (count, 3, H, W)
    objects: Tensor  # (count, most, 5): x1, y1, x2, y2, class; class -1 marks padding
    canvases: NDArray[np.uint8]  # (count, H, W, 3): the pictures as BGR, before colour jitter


def _place(
    bgr: NDArray[np.uint8],
    objects: NDArray[np.float64],
    region: NDArray[np.uint8],
    fit: tuple[int, int],
    rng: np.random.Generator,
) -> NDArray[np.float64]:
    """Draws a view of `bgr` into `region`; returns its `objects` in the pixels of that.

    At zoom 1 the picture's longer side equals the longer side of `fit`, as it does in use.
    """
    room = np.array(region.shape[1::-1])
    zoom = max(fit) / max(bgr.shape) * np.exp(rng.uniform(-0.4, 0.35) + rng.uniform(-0.12, 0.12, 2))
    size = np.maximum(1, (bgr.shape[1::-1] * zoom).astype(int))
    bgr = np.asarray(cv2.resize(bgr, tuple(size.tolist())), np.uint8)
    boxes = objects[:, :4].copy()
    if rng.random() < 0.5:
        bgr = bgr[:, ::-1]
        boxes[:, [0, 2]] = 1 - boxes[:, [2, 0]]
    offset = ((room - size) * rng.random(2)).astype(int)
    (left, top), (skip_x, skip_y) = np.maximum(offset, 0), np.maximum(-offset, 0)
    width, height = np.minimum(size, room)
    view = bgr[skip_y : skip_y + height, skip_x : skip_x + width]
    region[top : top + height, left : left + width] = view

    whole = boxes * np.tile(size, 2) + np.tile(offset, 2)
    seen = whole.clip(0, np.tile(room, 2))
    sides = seen[:, 2:] - seen[:, :2]
    visible = sides.prod(1) > MIN_VISIBLE_SHARE * (whole[:, 2:] - whole[:, :2]).prod(1)
    return np.column_stack([seen, objects[:, 4]])[visible & (sides.min(1) > MIN_SIDE_PX)]


def _jittered_yuv(bgr: NDArray[np.uint8], rng: np.random.Generator) -> NDArray[np.float32]:
    contrast = np.exp(rng.uniform(-0.35, 0.25))
    # Some pictures lose their colour, so that --gray and night cameras work.
    saturation = 0.0 if rng.random() < 0.06 else contrast * np.exp(rng.uniform(-0.45, 0.35))
    hue = rng.normal(0, 0.12)
    cos, sin = saturation * np.cos(hue), saturation * np.sin(hue)
    mix = np.array([[contrast, 0, 0], [0, -sin, cos], [0, cos, sin]])  # also swaps Cr and Cb
    shift = np.array([rng.uniform(-22, 22), *rng.normal(0, 2, 2)]) + 128 - mix.sum(1) * 128
    yuv = cv2.transform(cv2.cvtColor(bgr, cv2.COLOR_BGR2YCrCb), np.column_stack([mix, shift]))
    return (yuv.astype(np.float32) - 128) / np.float32(LEVELS_PER_UNIT)


class Batches:
    """An endless, shuffled supply of augmented batches."""

    def __init__(self, examples: Sequence[Example], labels: Sequence[str], seed: int) -> None:
        self._classes = {meaning(label): index for index, label in enumerate(labels)}
        self._rng = np.random.default_rng(seed)
        self._examples = self._shuffled(examples)

    def _shuffled(self, examples: Sequence[Example]) -> Iterator[Example]:
        while True:
            yield from (examples[index] for index in self._rng.permutation(len(examples)))

    def draw(self, count: int, size: tuple[int, int], mosaic: float) -> Batch:
        canvases = [self._canvas(size, self._rng.random() < mosaic) for _ in range(count)]
        objects = np.zeros((count, max(1, *(len(found) for _, found in canvases)), 5), np.float32)
        objects[..., 4] = -1
        for row, (_, found) in zip(objects, canvases, strict=True):
            row[: len(found)] = found
        pictures = np.stack([_jittered_yuv(bgr, self._rng) for bgr, _ in canvases])
        return Batch(
            torch.from_numpy(pictures).permute(0, 3, 1, 2),
            torch.from_numpy(objects),
            np.stack([bgr for bgr, _ in canvases]),
        )

    def _next(self) -> tuple[NDArray[np.uint8], NDArray[np.float64]]:
        example = next(self._examples)
        rows = [(*t.box, self._classes[meaning(t.label)]) for t in example.objects if not t.crowd]
        return example.read_bgr(), np.array(rows, np.float64).reshape(-1, 5)

    def _canvas(
        self, size: tuple[int, int], mosaic: bool
    ) -> tuple[NDArray[np.uint8], NDArray[np.float64]]:
        height, width = size
        canvas = np.full((height, width, 3), 128, np.uint8)
        if not mosaic:
            return canvas, _place(*self._next(), canvas, size, self._rng)
        y, x = (size * self._rng.uniform(0.35, 0.65, 2)).astype(int)
        objects = []
        for top, bottom in ((0, y), (y, height)):
            for left, right in ((0, x), (x, width)):
                fit = (height * 2 // 3, width * 2 // 3)
                found = _place(*self._next(), canvas[top:bottom, left:right], fit, self._rng)
                objects.append(found + np.array([left, top, left, top, 0]))
        return canvas, np.concatenate(objects)
