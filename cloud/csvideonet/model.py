"""CSVideoNet's weights: a folder with one ONNX file for each of its three modules."""

from __future__ import annotations

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np
from numpy.typing import NDArray

from cloud.csvideonet.recurrence import Recurrence
from trt_engines.backend import Backend
from trt_engines.runner import Network
from trt_engines.selection import open_runner

if TYPE_CHECKING:
    import torch

SHIPPED_WEIGHTS = Path(__file__).with_name("weights")
PARTS = ("key", "motion", "synthesis")


def part_path(folder: Path, part: str) -> Path:
    return folder / f"{part}.onnx"


def _module(part: str) -> torch.nn.Module:
    from cloud.csvideonet.network import CsVideoNet

    return CsVideoNet().get_submodule(part)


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


class Model:
    """The three runners, joined in their recurrence. Belongs to the thread that made it."""

    def __init__(self, folder: Path, backend: Backend) -> None:
        with ExitStack() as runners:
            self._key, motion, synthesis = (
                runners.enter_context(
                    open_runner(Network(part_path(folder, part), partial(_module, part)), backend)
                )
                for part in PARTS
            )
            self._runners = runners.pop_all()
        zeros = partial(np.zeros, dtype=np.float32)
        self.recurrence = Recurrence(lambda *x: self._key(*x)[0], motion, synthesis, warp, zeros)

    @property
    def backend(self) -> Backend:
        return self._key.backend

    def close(self) -> None:
        self._runners.close()
