"""CSVideoNet's weights: a folder with one ONNX file for each of its three modules."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np
from numpy.typing import NDArray

from cloud.csvideonet.recurrence import Recurrence
from cloud.csvideonet.views import four_views
from trt_engines.backend import Backend
from trt_engines.runner import Network
from trt_engines.selection import open_runner

if TYPE_CHECKING:
    import torch

SHIPPED_WEIGHTS = Path(__file__).with_name("weights")
PARTS = ("key", "motion", "synthesis")
BEST = "best"  # the folder of the larger size, inside that of the live one


def part_path(folder: Path, part: str) -> Path:
    return folder / f"{part}.onnx"


def _module(best: bool) -> torch.nn.Module:
    from cloud.csvideonet.network import CsVideoNet

    return CsVideoNet(best)


def warp(pictures: NDArray[np.float32], flows: NDArray[np.float32]) -> NDArray[np.float32]:
    """What `network.warp` does in torch. OpenCV is several times faster than ONNX Runtime at it."""
    height, width = pictures.shape[2:]
    warped = np.empty(pictures.shape, np.float32)
    for picture, flow, target in zip(pictures, flows, warped, strict=True):
        x, y = (cv2.resize(part, (width, height)) for part in flow)
        x += np.arange(width, dtype=np.float32)
        y += np.arange(height, dtype=np.float32)[:, None]
        cv2.remap(picture[0], x, y, cv2.INTER_CUBIC, target[0], cv2.BORDER_REPLICATE)
    return warped


class Parts:
    """A runner for each of a network's modules. Belongs to the thread that made it."""

    def __init__(
        self,
        folder: Path,
        names: Sequence[str],
        module: Callable[[], torch.nn.Module],
        backend: Backend,
    ) -> None:
        def network(name: str) -> Network:
            return Network(part_path(folder, name), lambda: module().get_submodule(name))

        with ExitStack() as stack:
            self.runners = [stack.enter_context(open_runner(network(n), backend)) for n in names]
            self._stack = stack.pop_all()

    @property
    def backend(self) -> Backend:
        return self.runners[0].backend

    def close(self) -> None:
        self._stack.close()


class Model(Parts):
    """`views` are the recurrences whose pictures are averaged: one, or four for the best size."""

    def __init__(self, folder: Path, backend: Backend, *, best: bool = False) -> None:
        super().__init__(folder / BEST if best else folder, PARTS, partial(_module, best), backend)
        key, motion, synthesis = self.runners
        zeros = partial(np.zeros, dtype=np.float32)
        recurrence = Recurrence(lambda *inputs: key(*inputs)[0], motion, synthesis, warp, zeros)
        self.views = four_views(recurrence) if best else [recurrence]
