"""Scores a detector on labelled pictures, by the rules of VOC 2007 and of COCO."""

from __future__ import annotations

import contextlib
import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge.ccn_yolo.detector import Detector
from edge.ccn_yolo.kinds import DetectorModel
from edge.ccn_yolo.labels import meaning
from protocol.detections import Detections
from protocol.errors import SparsecamError
from sparsecam.datasets import Example
from sparsecam.datasets.examples import labels_in
from trt_engines.backend import Backend

CONFIDENCE = 0.01
MIN_IOU = 0.5


@dataclass(frozen=True)
class Accuracy:
    """Average precisions, from 0 to 100."""

    voc_by_class: dict[str, float]  # at IoU 0.5, over 11 points, difficult objects ignored
    coco: float  # over IoUs from 0.5 to 0.95
    backend: str

    @property
    def voc(self) -> float:
        return fmean(self.voc_by_class.values())


def _iou(box: NDArray[np.float32], others: NDArray[np.float32]) -> NDArray[np.float32]:
    sides = np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2])
    shared = sides.clip(0).prod(1)
    areas = (box[2:] - box[:2]).prod() + (others[:, 2:] - others[:, :2]).prod(1)
    return np.asarray(shared / (areas - shared))


def voc_precision(label: str, examples: Sequence[Example], found: Sequence[Detections]) -> float:
    """`found` has each example's detections, with boxes as shares of the picture's size."""
    verdicts, wanted = [], 0
    for example, detections in zip(examples, found, strict=True):
        present = [truth for truth in example.objects if truth.label == label]
        boxes = np.array([truth.box for truth in present], np.float32).reshape(-1, 4)
        wanted += sum(not truth.difficult for truth in present)
        claimed = set()
        for index in (i for i, name in enumerate(detections.labels) if name == label):
            overlaps = _iou(detections.boxes[index], boxes)
            if overlaps.max(initial=0) <= MIN_IOU:
                verdicts.append((detections.scores[index], False))
            elif not present[best := int(overlaps.argmax())].difficult:
                verdicts.append((detections.scores[index], best not in claimed))
                claimed.add(best)
    hits = np.cumsum([hit for _, hit in sorted(verdicts, key=lambda verdict: -verdict[0])])
    precision = hits / np.arange(1, len(hits) + 1)
    return fmean(precision[10 * hits >= tenths * wanted].max(initial=0) for tenths in range(11))


def coco_precision(
    examples: Sequence[Example], found: Sequence[Detections], **settings: Any
) -> float:
    """By COCO's own code, whose `settings` can be changed. Difficult objects count as crowds."""
    try:
        from pycocotools.coco import COCO
        from pycocotools.cocoeval import COCOeval
    except ImportError as error:
        raise SparsecamError("scoring a detector needs: pip install pycocotools") from error
    numbers = {label: number for number, label in enumerate(labels_in(examples))}

    def indexed(rows: list[tuple[int, str, Sequence[float], float, bool]]) -> Any:
        coco = COCO()
        coco.dataset = {
            "images": [{"id": number} for number in range(len(examples))],
            "categories": [{"id": number} for number in numbers.values()],
            "annotations": [
                {"id": number, "image_id": image, "category_id": numbers[label], "area": 1}
                | {"bbox": [x1, y1, x2 - x1, y2 - y1], "score": score, "iscrowd": crowd}
                for number, (image, label, (x1, y1, x2, y2), score, crowd) in enumerate(rows, 1)
            ],
        }
        coco.createIndex()
        return coco

    truths = [
        (i, t.label, t.box, 1.0, t.difficult) for i, e in enumerate(examples) for t in e.objects
    ]
    guesses = [
        (image, label, box, score, False)
        for image, d in enumerate(found)
        for label, box, score in zip(d.labels, d.boxes.tolist(), d.scores.tolist(), strict=True)
    ]
    with contextlib.redirect_stdout(io.StringIO()):
        scoring = COCOeval(indexed(truths), indexed(guesses), "bbox")
        vars(scoring.params).update({"areaRng": [[0, np.inf]], "maxDets": [100]} | settings)
        scoring.evaluate()
        scoring.accumulate()
    precision = scoring.eval["precision"]
    return float(precision[precision >= 0].mean())


def _spellings(examples: Sequence[Example]) -> dict[str, str]:
    return {meaning(label): label for label in labels_in(examples)}


def detect_all(detector: Detector, examples: Sequence[Example]) -> list[Detections]:
    """Boxes as shares of the size, under the examples' own spellings of their classes.

    A class that nobody looked for in a picture is left out there: it would count as a false find.
    """
    spellings, found = _spellings(examples), []
    for example in examples:
        picture = example.read_picture()
        objects, sought = detector(picture), set(map(meaning, example.sought or spellings))
        meanings = list(map(meaning, objects.labels))
        kept = [index for index, label in enumerate(meanings) if label in sought]
        size = np.array([picture.format.width, picture.format.height] * 2, np.float32)
        labels = tuple(spellings[meanings[index]] for index in kept)
        found.append(Detections(objects.boxes[kept] / size, objects.scores[kept], labels))
    return found


def _spelled_alike(examples: Sequence[Example]) -> list[Example]:
    spellings = _spellings(examples)
    return [
        replace(e, objects=tuple(t._replace(label=spellings[meaning(t.label)]) for t in e.objects))
        for e in examples
    ]


def score_detector(model: DetectorModel, examples: Sequence[Example], backend: Backend) -> Accuracy:
    """Over the classes that the examples show. One that the model does not know scores zero."""
    examples = _spelled_alike(examples)
    labels = labels_in(examples)
    shared = sorted(set(map(meaning, labels)) & set(map(meaning, model.labels)))
    if not shared:
        raise SparsecamError(f"the detector knows none of the pictures' classes: {list(labels)}")
    with Detector(model, CONFIDENCE, backend, shared) as detector:
        found = detect_all(detector, examples)
        return Accuracy(
            {label: 100 * voc_precision(label, examples, found) for label in labels},
            100 * coco_precision(examples, found),
            detector.backend.value,
        )
