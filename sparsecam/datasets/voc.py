"""The VOC layout: an XML file for each picture, and perhaps lists in ImageSets/Main."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from edge.text_files import read_names
from protocol.errors import SparsecamError
from sparsecam.datasets.examples import (
    Dataset,
    Example,
    Folder,
    Truth,
    labels_in,
)


def _example(annotation: Path, pictures: Mapping[tuple[Path, str], Path]) -> Example:
    # Beside the annotation, or in a folder beside its folder.
    picture = pictures.get((annotation.parent, annotation.stem)) or pictures.get(
        (annotation.parent.parent, annotation.stem)
    )
    if picture is None:
        raise SparsecamError(f"{annotation} has no picture of the same name near it")
    try:
        root = ElementTree.parse(annotation)
        size = [float(root.findtext(f"size/{side}") or 0) for side in ("width", "height")]
        if not all(size):
            size = list(Example(picture, ()).read_bgr().shape[1::-1])
        objects = []
        for node in root.findall("object"):
            box = [
                float(node.findtext(f"bndbox/{k}", "")) for k in ("xmin", "ymin", "xmax", "ymax")
            ]
            # VOC counts pixels from 1 and includes the last one.
            shares = (np.subtract(box, (1, 1, 0, 0)) / (size * 2)).clip(0, 1).tolist()
            difficult = node.findtext("difficult", "").strip() == "1"
            objects.append(Truth(node.findtext("name", "").strip(), shares, difficult))
    except (ElementTree.ParseError, ValueError) as error:
        raise SparsecamError(f"{annotation} is not a VOC annotation: {error}") from error
    return Example(picture, tuple(objects))


def _listed(roots: Sequence[Path], *splits: str) -> list[Path]:
    """The annotations named by the first of these lists that each of the `roots` has."""
    annotations = []
    for root in roots:
        listings = (root / "ImageSets" / "Main" / f"{split}.txt" for split in splits)
        if listing := next(filter(Path.is_file, listings), None):
            annotations += [root / "Annotations" / f"{name}.xml" for name in read_names(listing)]
    return annotations


def read_voc(folder: Folder) -> Dataset | None:
    annotations = folder.files(".xml")
    roots = sorted({path.parents[1] for path in annotations if path.parent.name == "Annotations"})
    train = _listed(roots, "trainval", "train")
    held_out = sorted(set(_listed(roots, "test", "val")) - set(train))
    if not train and not held_out:
        annotations = [path for path in annotations if b"<annotation" in path.read_bytes()]
        held_out = [path for path in annotations if folder.names_held_out(path.parent)]
        train = sorted(set(annotations) - set(held_out))
    if not train and not held_out:
        return None
    found = folder.pictures
    pictures = {(p.parent.parent, p.stem): p for p in found if "Segmentation" not in p.parent.name}
    pictures |= {(path.parent, path.stem): path for path in found}
    parts = [[_example(path, pictures) for path in paths] for paths in (train, held_out)]
    return Dataset(labels_in(parts[0] + parts[1]), *parts)
