"""Learning from another detector: it labels what a folder's own labels leave out, and the
student's features learn to predict its score for every one of its classes in every cell."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from edge.ccn_yolo.detector import Detector
from edge.ccn_yolo.foreign import ForeignModel, Head
from edge.ccn_yolo.geometry import STRIDES, cells
from edge.ccn_yolo.labels import meaning
from edge.ccn_yolo.network import NECK_WIDTH, by_cell
from protocol.errors import SparsecamError
from sparsecam.datasets import Example, Truth
from trt_engines.runner import Network
from trt_engines.selection import open_runner

LABEL_CONFIDENCE = 0.4
_NOTES_VERSION = 1
LOWEST_SCORE = 1e-7
BACKGROUND_WEIGHT = 0.02  # of a cell that surely holds an object


def read_teacher(path: Path) -> ForeignModel:
    model = ForeignModel(Network(path))
    if model.head in (Head.anchors, Head.final) or model.strides != STRIDES:
        raise SparsecamError(
            f"a teacher must score each cell once, at strides {STRIDES}, as YOLOX and YOLOv8 do; "
            f"{path} does not"
        )
    return model


def completed(
    examples: Sequence[Example], labels: Sequence[str], teacher: ForeignModel, notes: Path
) -> list[Example]:
    """Adds model-labelled objects for those of the `labels` that nobody looked for in a picture.

    What the teacher found is kept in the file `notes`, a picture a line, for a run that resumes.
    """
    known = [label for label in labels if meaning(label) in map(meaning, teacher.labels)]
    if not known:
        return list(examples)
    found, taught = _read_notes(notes), []
    task = _NOTES_VERSION, hashlib.sha256(teacher.network.path.read_bytes()).hexdigest(), known
    with Detector(teacher, LABEL_CONFIDENCE, classes=known) as detector, notes.open("a") as file:
        for example in examples:
            missing = set(map(meaning, known)) - set(map(meaning, example.sought or labels))
            added = []
            if missing:
                content = json.dumps(task).encode() + example.path.read_bytes()
                key = hashlib.sha256(content).hexdigest()
                if key not in found:
                    found[key] = _objects(detector, example)
                    file.write("\n" + json.dumps({key: found[key]}))  # also after a torn line
                added = [Truth(*each) for each in found[key] if meaning(each[0]) in missing]
            taught.append(replace(example, objects=(*example.objects, *added)))
    return taught


def _objects(detector: Detector, example: Example) -> list[tuple[str, list[float]]]:
    picture = example.read_picture()
    found = detector(picture)
    boxes = found.boxes / ((picture.format.width, picture.format.height) * 2)
    return list(zip(found.labels, boxes.tolist(), strict=True))


def _read_notes(path: Path) -> dict[str, list[tuple[str, list[float]]]]:
    found = {}
    for line in path.read_bytes().splitlines() if path.exists() else ():
        with suppress(ValueError):  # a run was killed while it wrote this
            found.update(json.loads(line))
    return found


class Imitation(nn.Module):
    """An extra head on the student, for training only."""

    def __init__(self, teacher: ForeignModel) -> None:
        super().__init__()
        self._teacher = teacher
        self._runner = open_runner(teacher.network, threads=torch.get_num_threads())
        self.predict = nn.Conv2d(NECK_WIDTH, len(teacher.labels), 1)
        for parameter in self.parameters():  # so that it disturbs trained features only gradually
            nn.init.zeros_(parameter)

    def _scores(self, bgr: NDArray[np.uint8]) -> NDArray[np.float32]:
        fitted = self._teacher.padded(bgr[..., ::-1], centred=False)
        scores = self._teacher.scores(self._runner(fitted.tensor)[0][0])
        height, width = fitted.tensor.shape[2:]
        return scores[(cells(height, width)[:, :2] < (fitted.width, fitted.height)).all(1)]

    def forward(self, levels: list[Tensor], canvases: NDArray[np.uint8]) -> Tensor:
        """The loss of the student's pyramid `levels` for these BGR pictures."""
        scores = torch.from_numpy(np.stack([self._scores(bgr) for bgr in canvases]))
        scores = scores.to(levels[0].device)
        # Logs keep what the teacher thinks of the wrong classes, which is most of what it knows.
        wanted = ((scores + LOWEST_SCORE).log() + 10) / 2
        weights = scores.amax(2).sqrt() + BACKGROUND_WEIGHT
        errors = (by_cell(self.predict, levels) - wanted).square().mean(2)
        return (weights * errors).sum() / weights.sum()

    def close(self) -> None:
        self._runner.close()
