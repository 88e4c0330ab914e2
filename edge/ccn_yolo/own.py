"""CCN-YOLO as a detector: its input, and the meaning of its output."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from edge.ccn_yolo.fitting import Fitted, Placement, fitted_size, halved_if_large
from edge.ccn_yolo.geometry import LEVELS_PER_UNIT, MAX_LOG_DISTANCE, STRIDES, cells
from edge.ccn_yolo.kernels import decode_cells, place_resized
from edge.ccn_yolo.kinds import Candidates
from edge.ccn_yolo.model import ModelNotes
from protocol.pictures import Picture, PictureFormat
from trt_engines.calibration import RANGES_KEY
from trt_engines.eight_bit import to_eight_bit
from trt_engines.runner import Network

if TYPE_CHECKING:
    from edge.ccn_yolo.network import CcnYolo

SHORTEST_LONG_SIDE = 320  # a thumbnail that is enlarged further only blurs, and scores worse
_LIMITED_GREY = 16 + 128 * 219 / 255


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
        self.labels = tuple(notes.labels)
        on_cpu = to_eight_bit if RANGES_KEY in file.signature.metadata else None
        self.network = Network(file.path, self.module, file.graph, on_cpu)
        self._long_side = notes.long_side

    def module(self) -> CcnYolo:
        from edge.ccn_yolo.network import CcnYolo

        return CcnYolo(len(self.labels))

    def placement(self, form: PictureFormat) -> Placement:
        side = min(self._long_side, max(2 * max(form.width, form.height), SHORTEST_LONG_SIDE))
        size = fitted_size(form, side, side)
        return Placement(_room(*size), *size)

    def fit(self, picture: Picture) -> Fitted:
        place = self.placement(picture.format)
        size = place.width, place.height
        return Fitted(place.room, *size, tensor=network_input(picture, *size))

    def candidates(
        self, output: NDArray[np.float32], place: Placement, confidence: float
    ) -> Candidates:
        grid = cells(*place.room)
        return Candidates(*decode_cells(output, grid, confidence, MAX_LOG_DISTANCE))
