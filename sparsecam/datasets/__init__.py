"""Reads folders of labelled pictures, for training and scoring detectors."""

from dataclasses import replace
from pathlib import Path

from protocol.errors import SparsecamError
from sparsecam.datasets.coco import read_coco
from sparsecam.datasets.examples import Dataset, Example, Folder, Truth
from sparsecam.datasets.voc import read_voc
from sparsecam.datasets.yolo import read_yolo

__all__ = ["Dataset", "Example", "Truth", "read_dataset"]


def read_dataset(folder: Path) -> Dataset:
    walked = Folder(folder)
    dataset = read_voc(walked) or read_coco(walked) or read_yolo(walked)
    if dataset is None:
        raise SparsecamError(
            f"{folder} holds no labelled pictures: no VOC XML, COCO JSON or YOLO text files"
        )
    parts = dataset.train, dataset.held_out
    train, held_out = ([replace(e, sought=dataset.labels) for e in part] for part in parts)
    return Dataset(dataset.labels, train, held_out)
