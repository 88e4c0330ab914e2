"""Clips held in memory, so that reading them is in no figure."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import cycle, islice
from pathlib import Path
from statistics import fmean

import cv2
import numpy as np

from edge.options import EdgeOptions
from edge.sources import open_source
from protocol.pictures import Frame, Picture, Plane
from sparsecam.quality import psnr_db
from sparsecam.roundtrip import Stream


@dataclass(frozen=True)
class Clip:
    name: str
    frames: list[Frame]
    interval_us: int

    @classmethod
    def read(cls, path: Path, limit: int | None, *, gray: bool = False) -> Clip:
        with open_source(str(path), gray=gray) as source:
            return cls(path.stem, list(islice(source, limit)), source.frame_interval_us)

    @property
    def pictures(self) -> list[Picture]:
        return [frame.picture for frame in self.frames]

    def _mapped(self, width: int, height: int, change: Callable[[Plane, int, int], Plane]) -> Clip:
        frames = []
        for frame in self.frames:
            form = replace(frame.picture.format, width=width, height=height)
            pairs = zip(frame.picture.planes, form.plane_shapes, strict=True)
            planes = tuple(change(plane, *shape) for plane, shape in pairs)
            frames.append(Frame(Picture(form, planes), frame.time_us))
        return replace(self, frames=frames)

    def resized(self, width: int, height: int) -> Clip:
        return self._mapped(width, height, lambda p, h, w: np.asarray(cv2.resize(p, (w, h))))

    def centre(self, side: int) -> Clip:
        def crop(plane: Plane, height: int, width: int) -> Plane:
            top, left = (plane.shape[0] - height) // 2, (plane.shape[1] - width) // 2
            return plane[top : top + height, left : left + width]

        form = self.frames[0].picture.format
        return self._mapped(min(side, form.width), min(side, form.height), crop)

    def there_and_back(self, count: int) -> Clip:
        """`count` frames, played forwards and backwards in turn, which needs no cut."""
        pictures = islice(cycle(self.pictures + self.pictures[-2:0:-1]), count)
        frames = [Frame(each, index * self.interval_us) for index, each in enumerate(pictures)]
        return replace(self, frames=frames)

    def stream(self, options: EdgeOptions) -> Stream:
        return Stream(self.frames, options, self.interval_us)

    def psnr_db(self, restored: Iterable[Picture], plane: int = 0) -> float:
        pairs = zip(self.pictures, restored, strict=False)
        return fmean(psnr_db(a.planes[plane], b.planes[plane]) for a, b in pairs)
