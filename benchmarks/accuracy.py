"""The detector's mAP by the VOC 2007 rules: 11 points, IoU 0.5, difficult objects ignored."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from benchmarks.rows import Row
from benchmarks.setup import Setup
from edge.ccn_yolo.detector import Detector
from edge.ccn_yolo.model import model_path
from protocol.colour import from_rgb
from protocol.detections import Detections
from sparsecam.voc import VOC_LABELS, Example, read_voc

CONFIDENCE = 0.01
MIN_IOU = 0.5


def _iou(box: NDArray[np.float32], others: NDArray[np.float32]) -> NDArray[np.float32]:
    sides = np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2])
    shared = sides.clip(0).prod(1)
    areas = (box[2:] - box[:2]).prod() + (others[:, 2:] - others[:, :2]).prod(1)
    return np.asarray(shared / (areas - shared))


def average_precision(
    label: str, examples: Sequence[Example], found: Sequence[Detections]
) -> float:
    """`found` has each example's detections, with boxes as shares of the picture's size."""
    verdicts, wanted = [], 0
    for example, detections in zip(examples, found, strict=True):
        present = example.classes == VOC_LABELS.index(label)
        truth, difficult = example.boxes[present], example.difficult[present]
        wanted += int((~difficult).sum())
        claimed = np.zeros(len(truth), np.bool_)
        for index in (i for i, name in enumerate(detections.labels) if name == label):
            overlaps = _iou(detections.boxes[index], truth)
            if overlaps.max(initial=0) <= MIN_IOU:
                verdicts.append((detections.scores[index], False))
            elif not difficult[best := overlaps.argmax()]:
                verdicts.append((detections.scores[index], not claimed[best]))
                claimed[best] = True
    hits = np.cumsum([hit for _, hit in sorted(verdicts, key=lambda verdict: -verdict[0])])
    precision = hits / np.arange(1, len(hits) + 1)
    return fmean(precision[10 * hits >= tenths * wanted].max(initial=0) for tenths in range(11))


def measure(setup: Setup) -> Iterator[Row]:
    examples = [example for folder in setup.data for example in read_voc(folder, "test")]
    found = []
    with Detector(model_path(setup.detector), CONFIDENCE, setup.backend) as detector:
        for example in examples:
            picture = from_rgb(np.ascontiguousarray(example.read_bgr()[..., ::-1]))
            objects = detector(picture)
            size = np.array([picture.format.width, picture.format.height] * 2, np.float32)
            found.append(Detections(objects.boxes / size, objects.scores, objects.labels))
        backend = detector.runner.backend.value
    precisions = {label: 100 * average_precision(label, examples, found) for label in VOC_LABELS}
    yield Row("all", fmean(precisions.values()), "mAP", backend)
    yield from (Row(label, value, "AP", backend) for label, value in precisions.items())
