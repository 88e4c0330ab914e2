"""The detector's accuracy on the validation or test pictures of labelled folders."""

from __future__ import annotations

from collections.abc import Iterator

from benchmarks.rows import Row
from benchmarks.setup import Setup
from edge.ccn_yolo.detector import open_model
from edge.ccn_yolo.model import model_path
from protocol.errors import SparsecamError
from sparsecam.accuracy import score_detector
from sparsecam.datasets import read_dataset


def measure(setup: Setup) -> Iterator[Row]:
    examples = [example for folder in setup.data for example in read_dataset(folder).held_out]
    if not examples:
        raise SparsecamError("the folders have no validation or test part to score on")
    found = score_detector(open_model(model_path(setup.detector)), examples, setup.backend)
    yield Row("all", found.voc, "mAP", found.backend)
    yield Row("all", found.coco, "COCO AP", found.backend)
    yield from (Row(label, ap, "AP", found.backend) for label, ap in found.voc_by_class.items())
