"""Detectors that others trained: ONNX exports of YOLOX, and of Ultralytics from v5 on.

None of them names its layout, so one run on a grey picture shows it.
"""

from __future__ import annotations

import ast
from collections.abc import Mapping
from enum import Enum, auto
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edge.ccn_yolo.fitting import Fitted, Placement, fitted_size, resized
from edge.ccn_yolo.geometry import STRIDES, cells
from edge.ccn_yolo.kinds import Candidates
from edge.ccn_yolo.labels import COCO_LABELS, VOC_LABELS
from protocol.colour import planes_to_rgb
from protocol.cores import cores
from protocol.errors import SparsecamError
from protocol.pictures import Picture
from trt_engines.backend import Backend
from trt_engines.runner import Network
from trt_engines.selection import open_runner

PADDING_LEVEL = 114  # both families train with this grey
USUAL_SIDE = 640
_PYRAMIDS = (STRIDES, (*STRIDES, 64), (4, *STRIDES))
_TASKS_WITH_UPRIGHT_BOXES = ("detect", "segment", "pose")


class Head(Enum):
    yolox = auto()  # (cells, 5 + classes): offset, log size, objectness, classes
    yolox_decoded = auto()  # the same, with centre and size in pixels
    anchors = auto()  # v5: as that, with three rows a cell
    columns = auto()  # v8 and later: (4 + classes, cells), with no objectness
    final = auto()  # v10, 26 and nms=True: (objects, 6): corners, score, class


def _recognised(
    output: NDArray[np.float32], height: int, width: int, named: bool
) -> tuple[Head, tuple[int, ...]] | None:
    """The head, and the strides of its cells."""
    if output.ndim != 3 or min(output.shape[1:]) < 5:
        return None
    _, rows, columns = output.shape
    for strides in _PYRAMIDS:
        count = len(cells(height, width, strides))
        if columns == count:
            return Head.columns, strides
        if rows == 3 * count and columns > 5:
            return Head.anchors, strides
        # YOLOv6 has this shape too, with an objectness that is always 1, but takes other input.
        if rows == count and columns > 5 and not named and (output[..., 4] < 1).any():
            in_pixels = output[..., 0].max() > width / 2
            return Head.yolox_decoded if in_pixels else Head.yolox, strides
    if columns >= 6 and named and not (output[..., 5] % 1).any():
        return Head.final, STRIDES
    return None


def _literal(path: Path, metadata: Mapping[str, str], key: str) -> list[object]:
    """Ultralytics writes Python lists, and dicts by class number, as text."""
    try:
        value = ast.literal_eval(metadata.get(key, "[]"))
        return [value[index] for index in range(len(value))]
    except (ValueError, SyntaxError, LookupError, TypeError) as error:
        raise SparsecamError(f"the '{key}' entry in the metadata of {path} is no list") from error


class ForeignModel:
    """`labels` take the place of the names in the file. YOLOX's files hold none."""

    def __init__(self, network: Network, labels: tuple[str, ...] | None = None) -> None:
        self.network, path, metadata = network, network.path, network.signature.metadata
        for name, dtype in network.signature.types.items():
            if dtype != np.float32:
                raise SparsecamError(f"input '{name}' of {path} is not float32: export it in FP32")
        names = tuple(map(str, _literal(path, metadata, "names")))
        with open_runner(self.network, Backend.onnxruntime, threads=cores()) as runner:
            inputs = list(runner.signature.inputs.values())
            shapes = f"it takes {inputs}"
            if len(inputs) != 1 or len(inputs[0]) != 4 or inputs[0][1] not in (3, None):
                raise _unknown(path, shapes)
            self._fixed_size = inputs[0][2:]
            usual = _literal(path, metadata, "imgsz") or [USUAL_SIDE] * 2
            self._height, self._width = (
                fixed or int(str(side)) for fixed, side in zip(self._fixed_size, usual, strict=True)
            )
            outputs = runner(np.full((1, 3, self._height, self._width), 0.5, np.float32))
        shapes += f" and gives {[output.shape for output in outputs]}"
        found = _recognised(outputs[0], self._height, self._width, named=bool(names))
        if found is None or metadata.get("task", "detect") not in _TASKS_WITH_UPRIGHT_BOXES:
            raise _unknown(path, shapes)
        self.head, self.strides = found
        self._is_yolox = self.head in (Head.yolox, Head.yolox_decoded)

        rows, columns = outputs[0].shape[1:]
        room = rows - 4 if self.head == Head.columns else columns - 5
        if len(names) > room and self.head != Head.final:
            raise SparsecamError(f"{path} names {len(names)} classes, but gives {room}")
        count = len(names) or room  # masks or key points may follow the classes
        usual_names = {len(known): known for known in (COCO_LABELS, VOC_LABELS)}
        self.labels: tuple[str, ...] = labels or names or usual_names.get(count, ())
        if len(self.labels) != count:
            raise SparsecamError(
                f"{path} has {count} classes, but {len(self.labels)} names are known: "
                "list them, one a line, in a file for --class-names"
            )

    def fit(self, picture: Picture) -> Fitted:
        size = fitted_size(picture.format, self._width, self._height)
        planes = [resized(plane, *size) for plane in picture.planes]
        return self.padded(planes_to_rgb(planes, picture.format), centred=not self._is_yolox)

    def padded(self, rgb: NDArray[np.uint8], *, centred: bool) -> Fitted:
        height, width = rgb.shape[:2]
        room = [
            fixed or side + -side % self.strides[-1]
            for fixed, side in zip(self._fixed_size, (height, width), strict=True)
        ]
        top, left = ((room[0] - height) // 2, (room[1] - width) // 2) if centred else (0, 0)
        tensor = np.full((1, 3, *room), PADDING_LEVEL, np.float32)
        planes = rgb.transpose(2, 0, 1)[:: -1 if self._is_yolox else 1]
        tensor[0, :, top : top + height, left : left + width] = planes
        if not self._is_yolox:
            tensor /= 255
        return Fitted((room[0], room[1]), width, height, left, top, tensor=tensor)

    def scores(self, output: NDArray[np.float32]) -> NDArray[np.float32]:
        """(rows, classes), for any head but the final one."""
        if self.head == Head.columns:
            return output[4 : 4 + len(self.labels)].T
        return output[:, 4:5] * output[:, 5 : 5 + len(self.labels)]

    def candidates(
        self, output: NDArray[np.float32], place: Placement, confidence: float
    ) -> Candidates:
        if self.head == Head.final:
            rows = output[output[:, 4] >= confidence]
            return Candidates(rows[:, :4], rows[:, 4], rows[:, 5].astype(np.int64))
        scores = self.scores(output)
        # NumPy's own two-axis search is ten times slower.
        row, label = np.divmod(np.flatnonzero(scores >= confidence), scores.shape[1])
        boxes = output[:4, row].T if self.head == Head.columns else output[row, :4]
        centres, sizes = boxes[:, :2], boxes[:, 2:]
        if self.head == Head.yolox:
            grid = cells(*place.room, self.strides)[row]
            centres, sizes = (
                grid[:, :2] + (centres - 0.5) * grid[:, 2:],
                np.exp(sizes) * grid[:, 2:],
            )
        corners = np.hstack([centres - sizes / 2, centres + sizes / 2]).astype(np.float32)
        return Candidates(corners, scores[row, label], label)


def _unknown(path: Path, shapes: str) -> SparsecamError:
    return SparsecamError(
        f"{path} is not a detector of a known layout: {shapes}. Known are models from "
        "`sparsecam train detector`, and ONNX exports of YOLOX and of Ultralytics YOLO (v5 and "
        "later) that give upright boxes"
    )
