"""The objects found in one frame."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Detections:
    """Parallel arrays, best score first. `boxes` are x1, y1, x2, y2 in upright source pixels.

    `held` marks a frame that skipped detection and repeats the objects of an earlier one.
    """

    boxes: NDArray[np.float32] = field(default_factory=lambda: np.zeros((0, 4), np.float32))
    scores: NDArray[np.float32] = field(default_factory=lambda: np.zeros(0, np.float32))
    labels: tuple[str, ...] = ()
    held: bool = False

    def __post_init__(self) -> None:
        if self.boxes.shape != (len(self), 4) or self.scores.shape != (len(self),):
            raise ValueError(
                f"{len(self)} labels, but boxes {self.boxes.shape} and scores {self.scores.shape}"
            )

    def __len__(self) -> int:
        return len(self.labels)

    def as_json(self) -> list[dict[str, Any]]:
        return [
            {"label": label, "score": round(score, 3), "box": [round(side, 2) for side in box]}
            for label, score, box in zip(
                self.labels, self.scores.tolist(), self.boxes.tolist(), strict=True
            )
        ]
