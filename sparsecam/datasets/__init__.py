"""Reads folders of labelled pictures, for training and scoring detectors."""

from pathlib import Path

from protocol.errors import SparsecamError
from sparsecam.datasets.coco import read_coco
from sparsecam.datasets.examples import Dataset, Example, Truth
from sparsecam.datasets.voc import read_voc
from sparsecam.datasets.yolo import read_yolo

__all__ = ["Dataset", "Example", "Truth", "read_dataset"]


def read_dataset(folder: Path) -> Dataset:
    dataset = read_voc(folder) or read_coco(folder) or read_yolo(folder)
    if dataset is None:
        raise SparsecamError(
            f"{folder} holds no labelled pictures: no VOC XML, COCO JSON or YOLO text files"
        )
    return dataset
