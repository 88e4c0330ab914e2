"""Labelled pictures, whatever layout they came in."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from edge.sources.images import IMAGE_SUFFIXES
from protocol.colour import from_rgb
from protocol.errors import SparsecamError
from protocol.pictures import Picture

_HELD_OUT_WORD = re.compile(r"(?<![a-z])(val|valid|validation|test)(?![a-z])", re.IGNORECASE)


class Truth(NamedTuple):
    """One object. `box` is x1, y1, x2, y2 as shares of the picture's size."""

    label: str
    box: Sequence[float]
    difficult: bool = False  # finding it counts neither for nor against a detector
    crowd: bool = False  # the same for a box around many objects, which training leaves out too


@dataclass(frozen=True)
class Example:
    path: Path
    objects: tuple[Truth, ...]
    sought: tuple[str, ...] = field(default=(), compare=False)  # by its labellers; () means all

    def read_bgr(self) -> NDArray[np.uint8]:
        picture = cv2.imread(str(self.path))
        if picture is None:
            raise SparsecamError(f"{self.path} is missing or is not a picture")
        return np.asarray(picture, np.uint8)

    def read_picture(self) -> Picture:
        return from_rgb(np.ascontiguousarray(self.read_bgr()[..., ::-1]))


@dataclass(frozen=True)
class Dataset:
    """`labels` are the classes that were looked for. `held_out` is for validation or testing."""

    labels: tuple[str, ...]
    train: list[Example]
    held_out: list[Example]


def labels_in(examples: Iterable[Example]) -> tuple[str, ...]:
    return tuple(sorted({truth.label for example in examples for truth in example.objects}))


class Folder:
    """Walked once. Follows links. Leaves out hidden files and folders, such as macOS adds."""

    def __init__(self, path: Path) -> None:
        self.path = path
        files, seen = [], set()
        for parent, folders, names in os.walk(path, followlinks=True):
            if (real := os.path.realpath(parent)) in seen:  # a link may lead back up
                folders.clear()
                continue
            seen.add(real)
            folders[:] = [name for name in folders if not name.startswith(".")]
            files += [Path(parent, name) for name in names if not name.startswith(".")]
        self._files = [(file, file.suffix.lower()) for file in sorted(files)]
        self.pictures = self.files(*IMAGE_SUFFIXES)

    def files(self, *suffixes: str) -> list[Path]:
        return [file for file, suffix in self._files if suffix in suffixes]

    def names_held_out(self, path: Path) -> bool:
        """Whether `path` says, below this folder, that it is for validation or testing."""
        return bool(_HELD_OUT_WORD.search(str(path.relative_to(self.path))))
