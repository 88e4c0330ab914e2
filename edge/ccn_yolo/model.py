"""A CCN-YOLO file: the ONNX graph, and what `train detector` noted in its metadata."""

from __future__ import annotations

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np
from numpy.typing import NDArray

from edge.ccn_yolo.fitting import Fitted, fitted_size, resized
from edge.ccn_yolo.geometry import LEVELS_PER_UNIT, MAX_LOG_DISTANCE, STRIDES, cells
from edge.ccn_yolo.kinds import Candidates, at_least
from edge.options import NO_DETECTOR
from protocol.errors import SparsecamError
from protocol.pictures import Picture
from trt_engines.onnx_files import read_metadata, read_weights
from trt_engines.runner import Network

if TYPE_CHECKING:
    from edge.ccn_yolo.network import CcnYolo

SHIPPED_MODEL = Path(__file__).with_name("weights") / "ccn_yolo.onnx"
METADATA_KEY = "ccn_yolo"
KERNEL_LOG = "kernels.jsonl"  # beside a freshly trained model: its sensing kernels, step by step


@dataclass(frozen=True)
class ModelNotes:
    labels: list[str]
    long_side: int  # pictures are resized to this
    sensing_kernel: int | None  # its number in the first layer


def model_path(option: str | None) -> Path:
    """With no detector, `ccn` sensing still takes its kernel from the shipped one."""
    return SHIPPED_MODEL if option is None or option == NO_DETECTOR else Path(option)


def read_notes(path: Path) -> ModelNotes | None:
    """None for a model that others trained."""
    text = read_metadata(path).get(METADATA_KEY)
    return None if text is None else ModelNotes(**json.loads(text))


def require_notes(path: Path) -> ModelNotes:
    notes = read_notes(path)
    if notes is None:
        raise SparsecamError(f"{path} is not a model from `sparsecam train detector`")
    return notes


def read_sensing_kernel(path: Path) -> NDArray[np.float32]:
    """Beside a model that has none, the shipped model's kernel senses."""
    notes = read_notes(path)
    if notes is None or notes.sensing_kernel is None:
        return read_sensing_kernel(SHIPPED_MODEL)
    return np.asarray(read_weights(path)["backbone.compressive.weight"][notes.sensing_kernel, 0])


@cache
def _input_values(full_range: bool, chroma: bool) -> NDArray[np.float32]:
    """The network's input for each 8-bit value."""
    values = np.arange(256.0)
    if not full_range:
        values = 128 + (values - 128) * 255 / 224 if chroma else (values - 16) * 255 / 219
    return ((values.clip(0, 255) - 128) / LEVELS_PER_UNIT).astype(np.float32)


def network_input(picture: Picture, width: int, height: int) -> NDArray[np.float32]:
    """The picture at that size, padded with grey to whole cells. Missing chroma stays grey too."""
    padded = [side + -side % STRIDES[-1] for side in (height, width)]
    tensor = np.zeros((1, 3, *padded), np.float32)
    for index, plane in enumerate(picture.planes):
        values = _input_values(picture.format.full_range, chroma=index > 0)
        tensor[0, index, :height, :width] = cv2.LUT(resized(plane, width, height), values)
    return tensor


class CcnModel:
    def __init__(self, path: Path, notes: ModelNotes) -> None:
        self.labels = tuple(notes.labels)
        self.network = Network(path, self._module)
        self._long_side = notes.long_side

    def _module(self) -> CcnYolo:
        from edge.ccn_yolo.network import CcnYolo

        return CcnYolo(len(self.labels))

    def fit(self, picture: Picture) -> Fitted:
        size = fitted_size(picture.format, self._long_side, self._long_side)
        return Fitted(network_input(picture, *size), *size)

    def candidates(
        self, output: NDArray[np.float32], fitted: Fitted, confidence: float
    ) -> Candidates:
        with np.errstate(divide="ignore"):
            lowest_logit = float(np.log(confidence) - np.log1p(-confidence))
        cell, label = at_least(output[:, 4:], lowest_logit)
        grid = cells(*fitted.tensor.shape[2:])[cell]
        reach = np.exp(np.minimum(output[cell, :4], MAX_LOG_DISTANCE)) * grid[:, 2:]
        corners = np.hstack([grid[:, :2] - reach[:, :2], grid[:, :2] + reach[:, 2:]])
        return Candidates(corners, 0.5 + 0.5 * np.tanh(output[cell, 4 + label] / 2), label)
