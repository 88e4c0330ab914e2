"""From a picture to its objects: a model's candidates, then non-maximum suppression."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edge.ccn_yolo.fitting import Placement
from edge.ccn_yolo.foreign import ForeignModel
from edge.ccn_yolo.kinds import DetectorModel
from edge.ccn_yolo.labels import meaning
from edge.ccn_yolo.model import notes_of
from edge.ccn_yolo.own import CcnModel
from edge.ccn_yolo.suppression import survivors
from edge.front.device import DeviceFront, Measured
from edge.rate import RatePlan
from edge.text_files import read_names
from protocol.cores import cores
from protocol.detections import Detections
from protocol.errors import SparsecamError
from protocol.pictures import Picture, PictureFormat
from trt_engines.backend import Backend
from trt_engines.onnx_files import read_model
from trt_engines.runner import Network
from trt_engines.selection import open_runner


def open_model(path: Path, class_names: Path | None = None) -> DetectorModel:
    file = Network(path, graph=read_model(path))
    notes = notes_of(file)
    if notes is None:  # may be large, so it is not kept in memory
        return ForeignModel(Network(path), read_names(class_names) if class_names else None)
    if class_names:
        raise SparsecamError(f"--class-names is for models that others trained; {path} has its own")
    return CcnModel(file, notes)


def wanted_classes(labels: Sequence[str], wanted: Sequence[str]) -> NDArray[np.bool_]:
    """For each of a model's `labels`, whether it is `wanted`. All are if none is named."""
    meanings = [meaning(label) for label in labels]
    if unknown := [name for name in wanted if meaning(name) not in meanings]:
        raise SparsecamError(
            f"--classes names {', '.join(unknown)}, but the detector knows only {', '.join(labels)}"
        )
    return np.isin(meanings, [meaning(name) for name in wanted or labels])


class Detector:
    """Belongs to the thread that made it. Given a `plan`, a GPU senses by it in the same run."""

    def __init__(
        self,
        model: DetectorModel,
        confidence: float,
        backend: Backend = Backend.auto,
        classes: Sequence[str] = (),
        plan: RatePlan | None = None,
    ) -> None:
        self.model, self._confidence = model, confidence
        self._wanted = wanted_classes(model.labels, classes)
        self.front = DeviceFront(backend, plan)
        # By itself, ONNX Runtime would pin a thread to each of the host's cores, allowed or not.
        self.runner = open_runner(model.network, backend, threads=cores())
        self.backend = self.runner.backend  # the one that detected last

    def __call__(self, picture: Picture) -> Detections:
        return self.detect_and_sense(picture)[0]

    def detect_and_sense(self, picture: Picture) -> tuple[Detections, Measured | None]:
        ours = self.model if isinstance(self.model, CcnModel) else None
        worked = self.front(picture, ours)
        if ours and worked.cells is not None:
            cells, place = worked.cells, ours.placement(picture.format)
            self.backend = self.front.backend
        else:
            place = fitted = self.model.fit(picture)
            cells = self.runner(fitted.tensor)[0]
            self.backend = self.runner.backend
        return self._objects(cells[0], place, picture.format), worked.measured

    def _objects(
        self, cells: NDArray[np.float32], place: Placement, form: PictureFormat
    ) -> Detections:
        found = self.model.candidates(cells, place, self._confidence)
        boxes = place.in_source(found.corners, form)
        kept = survivors(boxes, found.classes, (-found.scores).argsort(kind="stable"), self._wanted)
        labels = tuple(self.model.labels[index] for index in found.classes[kept].tolist())
        return Detections(boxes[kept], found.scores[kept], labels)

    def __enter__(self) -> Detector:
        return self

    def __exit__(self, *exception: object) -> None:
        with self.runner:
            self.front.close()
