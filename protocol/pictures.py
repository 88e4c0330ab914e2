"""Pictures as they travel: 8-bit planar luma, with or without 4:2:0 chroma."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from protocol.errors import SparsecamError

MAX_SIDE = 16_384
MAX_ASPECT_TERM = 65_535  # as in H.264
MAX_INTERVAL_US = 600_000_000  # nominal, between frames
MAX_PIXELS = 8192 * 4608  # a little over 8K video

Plane = NDArray[np.uint8]


@dataclass(frozen=True)
class PictureFormat:
    """The size of the upright picture and the meaning of its values. The source's are kept."""

    width: int
    height: int
    gray: bool = False
    full_range: bool = False
    matrix: Literal["bt601", "bt709"] = "bt601"
    pixel_aspect: tuple[int, int] = (1, 1)  # a pixel's width to its height when shown

    def __post_init__(self) -> None:
        sides_fit = 0 < self.width <= MAX_SIDE and 0 < self.height <= MAX_SIDE
        if not sides_fit or self.width * self.height > MAX_PIXELS:
            raise SparsecamError(
                f"a {self.width}x{self.height} picture is outside the limits: 1 to {MAX_SIDE} "
                f"pixels a side and {MAX_PIXELS / 1e6:.1f} megapixels in all"
            )
        if not all(0 < term <= MAX_ASPECT_TERM for term in self.pixel_aspect):
            raise SparsecamError(f"a pixel aspect of {self.pixel_aspect} is outside the limits")

    @property
    def plane_shapes(self) -> tuple[tuple[int, int], ...]:
        """(height, width) of Y, then of U and V unless the picture is grey."""
        luma, chroma = (self.height, self.width), ((self.height + 1) // 2, (self.width + 1) // 2)
        return (luma,) if self.gray else (luma, chroma, chroma)

    @property
    def samples(self) -> int:
        return sum(height * width for height, width in self.plane_shapes)


@dataclass(frozen=True, eq=False)
class Picture:
    """Planes shaped as `format.plane_shapes`. Rows may be strided, and planes may be read-only."""

    format: PictureFormat
    planes: tuple[Plane, ...]


@dataclass(frozen=True, eq=False)
class Frame:
    """A picture and its time in microseconds since the first frame of its recording."""

    picture: Picture
    time_us: int
    missed: int = 0  # frames of a live camera dropped just before this one, to keep up
    after_outage: bool = False  # a live camera was stalled or gone just before this one
