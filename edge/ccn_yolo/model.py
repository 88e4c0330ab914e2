"""A CCN-YOLO file: the ONNX graph, and what `train detector` noted in its metadata."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from edge.ccn_yolo.fitting import Fitted, Placement, fitted_size, halved_if_large
from edge.ccn_yolo.geometry import LEVELS_PER_UNIT, MAX_LOG_DISTANCE, STRIDES, cells
from edge.ccn_yolo.kernels import decode_cells, place_resized
from edge.ccn_yolo.kinds import Candidates
from edge.options import NO_DETECTOR
from protocol.errors import SparsecamError
from protocol.pictures import Picture, PictureFormat
from trt_engines.onnx_files import read_model, weights_of
from trt_engines.runner import Network

if TYPE_CHECKING:
    from edge.ccn_yolo.network import CcnYolo

SHIPPED_MODEL = Path(__file__).with_name("weights") / "ccn_yolo.onnx"
METADATA_KEY = "ccn_yolo"
KERNEL_LOG = "kernels.jsonl"  # beside a freshly trained model: its sensing kernels, step by step
_LIMITED_GREY = 16 + 128 * 219 / 255


@dataclass(frozen=True)
class ModelNotes:
    labels: list[str]
    long_side: int  # pictures are resized to this
    sensing_kernel: int | None  # its number in the first layer


def model_path(option: str | None) -> Path:
    """With no detector, `ccn` sensing still takes its kernel from the shipped one."""
    return SHIPPED_MODEL if option is None or option == NO_DETECTOR else Path(option)


def notes_of(network: Network) -> ModelNotes | None:
    """None for a model that others trained."""
    text = network.signature.metadata.get(METADATA_KEY)
    return None if text is None else ModelNotes(**json.loads(text))


def require_notes(path: Path) -> ModelNotes:
    notes = notes_of(Network(path))
    if notes is None:
        raise SparsecamError(f"{path} is not a model from `sparsecam train detector`")
    return notes


def read_sensing_kernel(path: Path) -> NDArray[np.float32]:
    """Beside a model that has none, the shipped model's kernel senses."""
    model = read_model(path)
    notes = notes_of(Network(path, graph=model))
    if notes is None or notes.sensing_kernel is None:
        return read_sensing_kernel(SHIPPED_MODEL)
    return np.asarray(weights_of(model)["backbone.compressive.weight"][notes.sensing_kernel, 0])


def input_scale(full_range: bool, *, chroma: bool) -> tuple[float, float]:
    """The gain and the offset that make the network's input of an 8-bit value."""
    levels, middle = (255, 128) if full_range else (224, 128) if chroma else (219, _LIMITED_GREY)
    gain = 255 / levels / LEVELS_PER_UNIT
    return gain, -middle * gain


def network_input(picture: Picture, width: int, height: int) -> NDArray[np.float32]:
    """The picture at that size, padded with grey to whole cells. Missing chroma stays grey too."""
    tensor = np.zeros((1, 3, *_room(width, height)), np.float32)
    luma, *chroma = picture.planes  # chroma is too smooth to alias
    for index, plane in enumerate([halved_if_large(luma, width, height), *chroma]):
        scale = input_scale(picture.format.full_range, chroma=index > 0)
        place_resized(plane, tensor[0, index], width, height, *scale)
    return tensor


def _room(width: int, height: int) -> tuple[int, int]:
    return height + -height % STRIDES[-1], width + -width % STRIDES[-1]


class CcnModel:
    def __init__(self, file: Network, notes: ModelNotes) -> None:
        # These import onnx, which an edge without a detector does not wait for.
        from trt_engines.calibration import RANGES_KEY
        from trt_engines.eight_bit import to_eight_bit

        self.labels = tuple(notes.labels)
        on_cpu = to_eight_bit if RANGES_KEY in file.signature.metadata else None
        self.network = Network(file.path, self.module, file.graph, on_cpu)
        self._long_side = notes.long_side

    def module(self) -> CcnYolo:
        from edge.ccn_yolo.network import CcnYolo

        return CcnYolo(len(self.labels))

    def placement(self, form: PictureFormat) -> Placement:
        size = fitted_size(form, self._long_side, self._long_side)
        return Placement(_room(*size), *size)

    def fit(self, picture: Picture) -> Fitted:
        place = self.placement(picture.format)
        size = place.width, place.height
        return Fitted(place.room, *size, tensor=network_input(picture, *size))

    def candidates(
        self, output: NDArray[np.float32], place: Placement, confidence: float
    ) -> Candidates:
        grid = cells(*place.room)
        return Candidates(*decode_cells(output, grid, float(confidence), MAX_LOG_DISTANCE))
