"""What the detector needs to know of a model, whoever trained it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from edge.ccn_yolo.fitting import Fitted, Placement
from protocol.pictures import Picture
from trt_engines.runner import Network


@dataclass(frozen=True, eq=False)
class Candidates:
    """Parallel arrays, before suppression. `corners` are x1, y1, x2, y2 in the input's pixels."""

    corners: NDArray[np.float32]
    scores: NDArray[np.float32]
    classes: NDArray[np.int64]


class DetectorModel(Protocol):
    labels: tuple[str, ...]
    network: Network

    def fit(self, picture: Picture) -> Fitted: ...

    def candidates(
        self, output: NDArray[np.float32], place: Placement, confidence: float
    ) -> Candidates:
        """`output` is the network's first, without its batch axis."""
