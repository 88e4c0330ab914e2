"""What the detector needs to know of a model, whoever trained it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from edge.ccn_yolo.fitting import Fitted
from protocol.pictures import Picture
from trt_engines.runner import Network


@dataclass(frozen=True, eq=False)
class Candidates:
    """Parallel arrays, before suppression. `corners` are x1, y1, x2, y2 in the input's pixels."""

    corners: NDArray[np.floating]
    scores: NDArray[np.floating]
    classes: NDArray[np.int64]


class DetectorModel(Protocol):
    labels: tuple[str, ...]
    network: Network

    def fit(self, picture: Picture) -> Fitted: ...

    def candidates(
        self, output: NDArray[np.float32], fitted: Fitted, confidence: float
    ) -> Candidates:
        """`output` is the network's first, without its batch axis."""


def at_least(
    scores: NDArray[np.float32], lowest: float
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Rows and columns of the high scores. NumPy's own two-axis search is ten times slower."""
    return np.divmod(np.flatnonzero(scores >= lowest), scores.shape[1])
