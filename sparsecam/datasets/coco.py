"""The COCO layout: JSON files that list pictures, boxes and categories."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

from edge.text_files import read_text
from protocol.errors import SparsecamError
from sparsecam.datasets.examples import (
    Dataset,
    Example,
    Folder,
    Truth,
    labels_in,
)

_OTHER_TASKS = ("captions_", "person_keypoints_", "stuff_", "panoptic_")


def _picture(listing: Path, name: str, by_name: Mapping[str, Sequence[Path]]) -> Path:
    parts = PureWindowsPath(name).parts  # takes either slash
    found = by_name.get(parts[-1], [])
    if len(found) > 1:
        found = [path for path in found if path.parts[-len(parts) :] == parts]
    if len(found) > 1:
        found = [path for path in found if listing.parent in path.parents] or found
    if len(found) > 1:
        found = [path for path in found if path.parent.name in listing.stem] or found
    if len(found) != 1:
        raise SparsecamError(f"{listing} lists {name}, which fits {len(found)} pictures, not one")
    return found[0]


def _examples(listing: Path, data: Any, by_name: Mapping[str, Sequence[Path]]) -> list[Example]:
    labels = {category["id"]: str(category["name"]) for category in data["categories"]}
    entries = defaultdict(list)
    for entry in data["annotations"]:
        entries[entry["image_id"]].append(entry)
    examples = []
    for image in data["images"]:
        width, height, objects = image["width"], image["height"], []
        for entry in entries[image["id"]]:
            x, y, w, h = entry["bbox"]
            box = (x / width, y / height, (x + w) / width, (y + h) / height)
            crowd = bool(entry.get("iscrowd"))
            objects.append(Truth(labels[entry["category_id"]], box, crowd, crowd))
        examples.append(Example(_picture(listing, image["file_name"], by_name), tuple(objects)))
    return examples


def read_coco(folder: Folder) -> Dataset | None:
    by_name = defaultdict(list)
    for path in folder.pictures:
        by_name[path.name].append(path)
    train: list[Example] = []
    held_out: list[Example] = []
    for listing in folder.files(".json"):
        if listing.name.startswith(_OTHER_TASKS):
            continue
        try:
            data = json.loads(read_text(listing))
            if isinstance(data, dict) and {"images", "annotations", "categories"} <= set(data):
                part = held_out if folder.names_held_out(listing) else train
                part += _examples(listing, data, by_name)
        except (ValueError, LookupError, TypeError, ZeroDivisionError) as error:
            raise SparsecamError(f"{listing} is not sound COCO JSON: {error!r}") from error
    # A file of all pictures often lies beside those of the parts.
    unseen = {example.path: example for example in held_out}
    train = list({e.path: e for e in train if e.path not in unseen}.values())
    held_out = list(unseen.values())
    return Dataset(labels_in(train + held_out), train, held_out) if train or held_out else None
