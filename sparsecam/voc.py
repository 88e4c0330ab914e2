"""Reads labelled pictures from a folder in the VOC layout."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np
from numpy.typing import NDArray

from protocol.errors import SparsecamError

VOC_LABELS = (
    "aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow",
    "diningtable", "dog", "horse", "motorbike", "person", "pottedplant", "sheep", "sofa", "train",
    "tvmonitor",
)  # fmt: skip


@dataclass(frozen=True)
class Example:
    """A picture and its objects. `boxes` are (n, 4) x1, y1, x2, y2 as shares of its size."""

    path: Path
    boxes: NDArray[np.float32]
    classes: NDArray[np.int64]
    difficult: NDArray[np.bool_]

    def read_bgr(self) -> NDArray[np.uint8]:
        picture = cv2.imread(str(self.path))
        if picture is None:
            raise SparsecamError(f"{self.path} is missing or is not a picture")
        return np.asarray(picture, np.uint8)


def _example(path: Path, objects: Sequence[tuple[str, Sequence[float], bool]]) -> Example:
    known = [entry for entry in objects if entry[0] in VOC_LABELS]
    return Example(
        path,
        np.array([box for _, box, _ in known], np.float32).reshape(-1, 4),
        np.array([VOC_LABELS.index(label) for label, _, _ in known], np.int64),
        np.array([difficult for _, _, difficult in known], np.bool_),
    )


def read_voc(folder: Path, split: str) -> list[Example]:
    listing = folder / "ImageSets" / "Main" / f"{split}.txt"
    if not listing.is_file():
        raise SparsecamError(f"{folder} is not a VOC folder with a {split} list: no {listing}")
    examples = []
    for name in listing.read_text(encoding="utf-8-sig").split():
        root = ElementTree.parse(folder / "Annotations" / f"{name}.xml")
        size = [float(root.findtext(f"size/{side}", "")) for side in ("width", "height")]
        objects = []
        for node in root.findall("object"):
            box = [
                float(node.findtext(f"bndbox/{k}", "")) for k in ("xmin", "ymin", "xmax", "ymax")
            ]
            # VOC counts pixels from 1 and includes the last one.
            shares = np.subtract(box, (1, 1, 0, 0)) / (size * 2)
            label = node.findtext("name", "").strip()
            objects.append((label, shares.tolist(), node.findtext("difficult") == "1"))
        examples.append(_example(folder / "JPEGImages" / f"{name}.jpg", objects))
    return examples
