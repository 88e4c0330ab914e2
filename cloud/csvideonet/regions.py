"""The parts of a frame that changed. On a fixed camera they are a small share of it."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from protocol.codec.update import MeasuredPlane

# A region costs this many pixels' time however small it is.
OVERHEAD_PIXELS = 4000


@dataclass(frozen=True)
class Region:
    """A rectangle of whole blocks, in pixels."""

    left: int
    top: int
    width: int
    height: int

    def cells(self, side: int) -> tuple[slice, slice]:
        """Its rows and columns in a grid with squares of `side` pixels."""
        return (
            slice(self.top // side, (self.top + self.height) // side),
            slice(self.left // side, (self.left + self.width) // side),
        )

    def crop(self, plane: MeasuredPlane, block: int) -> MeasuredPlane:
        numbers = np.arange(len(plane.counts)).reshape(-1, plane.shape[1] // block)
        inside = numbers[self.cells(block)].ravel()
        return MeasuredPlane(
            (self.height, self.width),
            plane.counts[inside],
            plane.steps[inside],
            plane.changed[inside],
            plane.values[inside],
        )


def _bounding_boxes(mask: NDArray[np.uint8]) -> list[list[int]]:
    """Rectangles that cover the mask, and of which no two overlap or share a side."""
    while True:
        stats = np.asarray(cv2.connectedComponentsWithStats(mask, connectivity=4)[2])[1:]
        if (stats[:, 2] * stats[:, 3] == stats[:, 4]).all():
            return list(stats[:, :4].tolist())
        for left, top, width, height, _ in stats:
            mask[top : top + height, left : left + width] = 1


def changed_regions(plane: MeasuredPlane, block: int) -> list[Region]:
    """Regions around the changed blocks, or the whole frame if that is quicker."""
    height, width = plane.shape
    mask = plane.changed.reshape(height // block, -1).astype(np.uint8)
    regions = [Region(*(side * block for side in box)) for box in _bounding_boxes(mask)]
    cost = sum(region.width * region.height + OVERHEAD_PIXELS for region in regions)
    return regions if cost <= height * width else [Region(0, 0, width, height)]
