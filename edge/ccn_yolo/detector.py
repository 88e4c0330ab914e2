"""From a picture to its objects: a model's candidates, then non-maximum suppression."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from edge.ccn_yolo.foreign import ForeignModel
from edge.ccn_yolo.kinds import DetectorModel
from edge.ccn_yolo.labels import meaning
from edge.ccn_yolo.model import CcnModel, read_notes
from edge.text_files import read_names
from protocol.detections import Detections
from protocol.errors import SparsecamError
from protocol.pictures import Picture
from trt_engines.backend import Backend
from trt_engines.selection import open_runner

NMS_IOU = 0.5
MAX_CANDIDATES = 2000
MAX_OBJECTS = 300


def open_model(path: Path, class_names: Path | None = None) -> DetectorModel:
    notes = read_notes(path)
    if notes is None:
        return ForeignModel(path, read_names(class_names) if class_names else None)
    if class_names:
        raise SparsecamError(f"--class-names is for models that others trained; {path} has its own")
    return CcnModel(path, notes)


def wanted_classes(labels: Sequence[str], wanted: Sequence[str]) -> NDArray[np.bool_]:
    """For each of a model's `labels`, whether it is `wanted`. All are if none is named."""
    meanings = [meaning(label) for label in labels]
    if unknown := [name for name in wanted if meaning(name) not in meanings]:
        raise SparsecamError(
            f"--classes names {', '.join(unknown)}, but the detector knows only {', '.join(labels)}"
        )
    return np.isin(meanings, [meaning(name) for name in wanted or labels])


class Detector:
    """Belongs to the thread that made it."""

    def __init__(
        self,
        model: DetectorModel,
        confidence: float,
        backend: Backend = Backend.auto,
        classes: Sequence[str] = (),
    ) -> None:
        self.model, self._confidence = model, confidence
        self._wanted = wanted_classes(model.labels, classes)
        self.runner = open_runner(model.network, backend)

    def __call__(self, picture: Picture) -> Detections:
        fitted = self.model.fit(picture)
        found = self.model.candidates(self.runner(fitted.tensor)[0][0], fitted, self._confidence)

        best = np.argsort(-found.scores, kind="stable")
        best = best[self._wanted[found.classes[best]]][:MAX_CANDIDATES]
        scores, classes = found.scores[best].astype(np.float32), found.classes[best]
        size = (picture.format.width, picture.format.height) * 2
        boxes = (fitted.shares(found.corners[best]) * size).astype(np.float32)

        sizes = boxes[:, 2:] - boxes[:, :2]
        rectangles = np.hstack([boxes[:, :2], sizes]).tolist()
        survivors = cv2.dnn.NMSBoxesBatched(
            rectangles, scores.tolist(), classes.tolist(), 0, NMS_IOU
        )
        kept = [index for index in survivors if sizes[index].all()][:MAX_OBJECTS]
        labels = tuple(self.model.labels[index] for index in classes[kept])
        return Detections(boxes[kept], scores[kept], labels)

    def __enter__(self) -> Detector:
        return self

    def __exit__(self, *exception: object) -> None:
        self.runner.close()
