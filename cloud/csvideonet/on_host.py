"""CSVideoNet with its pictures in NumPy arrays, for ONNX Runtime and TensorRT."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from cloud.csvideonet.recurrence import Recurrence
from cloud.csvideonet.refining import Refinement
from cloud.csvideonet.shapes import LEVELS_PER_UNIT
from cloud.csvideonet.tiles import Module, tiled
from cloud.csvideonet.views import in_four_views, views_of
from cloud.csvideonet.warping import Floats, warp
from cloud.tracks import to_bytes
from cloud.workers import Workers
from protocol.pictures import Plane
from trt_engines.backend import Backend
from trt_engines.runner import Runner

# How many the refiner takes in one call.
BLOCKS_IN_CACHE = 48
BLOCKS_ON_A_GPU = 512


class OnHost:
    """`views` are the recurrences whose pictures are averaged: one, or four for the best size.

    A GPU takes whole frames, not `in_pieces`: each new shape would cost it a new engine.
    """

    convert = staticmethod(np.asarray)

    def __init__(self, runners: Sequence[Runner], workers: Workers, best: bool) -> None:
        key, motion, synthesis, refiner = runners
        self._workers, self._synthesis = workers, synthesis
        whole_key, whole_synthesis = self._bounded(key), self._bounded(synthesis)
        zeros = partial(np.zeros, dtype=np.float32)
        recurrence = Recurrence(lambda *x: whole_key(*x)[0], motion, whole_synthesis, warp, zeros)
        self.views = views_of(recurrence, best)

        def refine(*inputs: Floats) -> Floats:
            return refiner(*inputs)[0]

        self._refine = in_four_views(refine) if best else refine

    @property
    def in_pieces(self) -> bool:
        return self._synthesis.backend == Backend.onnxruntime

    def _bounded(self, runner: Runner) -> Module:
        tiles = tiled(runner, self._workers)
        return lambda *inputs: (tiles if self.in_pieces else runner)(*inputs)

    def refinement(self, chroma: bool) -> Refinement:
        at_once = BLOCKS_IN_CACHE if self.in_pieces else BLOCKS_ON_A_GPU
        return Refinement(lambda inputs, _: self._refine(*inputs), at_once, chroma, self._workers)

    def pixels(self, picture: Floats) -> Plane:
        return to_bytes(picture[0, 0], LEVELS_PER_UNIT)
