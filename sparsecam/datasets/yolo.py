"""The YOLO layout: a text file for each picture, and class names in a YAML or text file."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edge.text_files import read_names, read_text
from protocol.errors import SparsecamError
from sparsecam.datasets.examples import (
    Dataset,
    Example,
    Folder,
    Truth,
)


def _description(folder: Folder) -> tuple[tuple[str, ...], bool]:
    """The class names, and whether key points follow each box."""
    for path in folder.files(".yaml", ".yml"):
        import yaml

        try:
            # The base loader keeps every scalar as text, so a class called "no" stays that.
            data = yaml.load(read_text(path), yaml.BaseLoader)
            names = data.get("names") if isinstance(data, dict) else None
            if isinstance(names, dict):
                names = [names[str(index)] for index in range(len(names))]
        except (yaml.YAMLError, KeyError) as error:
            raise SparsecamError(f"cannot read the class names in {path}: {error}") from error
        if isinstance(names, list):
            return tuple(map(str, names)), "kpt_shape" in data
    lists = [p for p in folder.files(".txt") if p.name == "classes.txt"]
    return next(map(read_names, [*folder.files(".names"), *lists]), ()), False


def _label_file(picture: Path, folder: Path) -> Path | None:
    parts = picture.relative_to(folder).with_suffix(".txt").parts
    apart = folder.joinpath(*("labels" if part == "images" else part for part in parts))
    return next((path for path in (apart, picture.with_suffix(".txt")) if path.is_file()), None)


def _truth(line: str, names: Sequence[str], has_key_points: bool) -> Truth:
    index, *numbers = map(float, line.split()[: 5 if has_key_points else None])
    if not index.is_integer() or not 0 <= index < len(names):
        raise ValueError(f"class {index:g} is not one of the {len(names)} names")
    if len(numbers) < 4 or len(numbers) % 2:
        raise ValueError("a class and a box or an outline were expected")
    points = np.reshape(numbers, (-1, 2))
    if not (np.abs(points - 0.5) < 0.6).all():
        raise ValueError("positions must be shares of the picture's size, from 0 to 1")
    if len(points) == 2:
        points = np.array([points[0] - points[1] / 2, points[0] + points[1] / 2])
    return Truth(names[int(index)], np.ravel([points.min(0), points.max(0)]).clip(0, 1).tolist())


def _objects(path: Path, names: Sequence[str], has_key_points: bool) -> tuple[Truth, ...]:
    objects = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        try:
            objects += [_truth(line, names, has_key_points)] if line.strip() else []
        except ValueError as error:
            raise SparsecamError(f"{path}, line {number}: {error}") from error
    return tuple(objects)


def read_yolo(folder: Folder) -> Dataset | None:
    """A picture without a label file shows no object."""
    label_files = {picture: _label_file(picture, folder.path) for picture in folder.pictures}
    if not any(label_files.values()):
        return None
    names, is_pose = _description(folder)
    if not names:
        raise SparsecamError(f"{folder.path} has YOLO labels, but no data.yaml or classes.txt")
    dataset = Dataset(names, [], [])
    for picture, path in label_files.items():
        part = dataset.held_out if folder.names_held_out(picture.parent) else dataset.train
        part.append(Example(picture, _objects(path, names, is_pose) if path else ()))
    return dataset
