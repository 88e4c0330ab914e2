"""Detections as JSON lines, COCO JSON or CSV. None of them is held in memory."""

from __future__ import annotations

import csv
import json
import shutil
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import TextIO

from cloud.writers.png import png_name
from protocol.chunks import FrameNotes
from protocol.pictures import PictureFormat


@dataclass(frozen=True)
class NotedFrame:
    notes: FrameNotes
    at_us: int  # since 1970
    format: PictureFormat | None  # unknown if its key frame was lost

    @property
    def date(self) -> str:
        date = datetime.fromtimestamp(self.at_us / 1e6, timezone.utc)
        return date.isoformat(timespec="milliseconds")


def write_json_lines(file: TextIO, frames: Iterable[NotedFrame], labels: list[str]) -> None:
    for notes in (frame.notes for frame in frames):
        objects, held = notes.detections.as_json(), notes.detections.held
        line = {"frame": notes.index, "time": notes.time_us / 1e6, "objects": objects}
        print(json.dumps(line | ({"held": True} if held else {})), file=file)


def _as_text(label: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{label}" if label.lstrip().startswith(("=", "+", "-", "@")) else label


def write_csv(file: TextIO, frames: Iterable[NotedFrame], labels: list[str]) -> None:
    table = csv.writer(file)
    table.writerow(["frame", "time", "date", "label", "score", "x1", "y1", "x2", "y2", "held"])
    for frame in frames:
        notes, held = frame.notes, int(frame.notes.detections.held)
        when = notes.index, notes.time_us / 1e6, frame.date
        for found in notes.detections.as_json():
            table.writerow([*when, _as_text(found["label"]), found["score"], *found["box"], held])


def write_coco(file: TextIO, frames: Iterable[NotedFrame], labels: list[str]) -> None:
    numbers = {label: number for number, label in enumerate(labels, 1)}
    categories = [{"id": number, "name": label} for label, number in numbers.items()]
    file.write(f'{{"info": {{}}, "categories": {json.dumps(categories)}, "images": [')
    images = objects = 0
    with tempfile.TemporaryFile("w+") as annotations:
        for frame in frames:
            if (form := frame.format) is None:
                continue
            index = frame.notes.index
            image = {"id": index, "file_name": png_name(index), "date_captured": frame.date}
            size = {"width": form.width, "height": form.height}
            file.write(f"{',' if images else ''}\n{json.dumps(image | size)}")
            images += 1
            for found in frame.notes.detections.as_json():
                x1, y1, x2, y2 = found["box"]
                width, height = round(x2 - x1, 2), round(y2 - y1, 2)
                entry = {
                    "id": objects + 1,
                    "image_id": index,
                    "category_id": numbers[found["label"]],
                    "bbox": [x1, y1, width, height],
                    "area": round(width * height, 2),
                    "iscrowd": 0,
                    "score": found["score"],
                }
                annotations.write(f"{',' if objects else ''}\n{json.dumps(entry)}")
                objects += 1
        file.write('\n], "annotations": [')
        annotations.seek(0)
        shutil.copyfileobj(annotations, file)
    file.write("\n]}\n")


DETECTION_WRITERS: dict[str, Callable[[TextIO, Iterable[NotedFrame], list[str]], None]] = {
    ".jsonl": write_json_lines,
    ".json": write_coco,
    ".csv": write_csv,
}
