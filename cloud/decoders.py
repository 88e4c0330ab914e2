"""Opens the decoder that the options name. Its engines serve any number of streams."""

from __future__ import annotations

import logging
from contextlib import ExitStack
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cloud.blockwise import Blocks, blockwise_track, recover_linearly
from cloud.csvideonet.model import SHIPPED_WEIGHTS, Model
from cloud.csvideonet.paper.track import PaperModel, PaperTrack, holds_paper_model
from cloud.csvideonet.track import NetworkTrack, RefinedTrack
from cloud.omp import BlockRecovery
from cloud.options import DecoderName, DecoderOptions
from cloud.tracks import Track
from protocol.codec.layout import Layout
from protocol.cores import cores
from protocol.sensing.operators import Operator
from trt_engines.backend import Backend

log = logging.getLogger(__name__)

MAX_OPEN_RECOVERIES = 16


class Decoder:
    """The linear decoder, which the others refine. Belongs to the thread that made it."""

    @property
    def backend_name(self) -> str:
        return "numpy"

    def track(self, layout: Layout, plane: int) -> Track[Any]:
        return blockwise_track(layout, recover_linearly)

    def close(self) -> None:
        pass


class NetworkDecoder(Decoder):
    """For speed, the live size leaves chroma to the linear path where that cannot ghost."""

    def __init__(self, options: DecoderOptions, backend: Backend, threads: int | None) -> None:
        folder, self._best = options.weights or SHIPPED_WEIGHTS, options.best
        self._model: Model | PaperModel = (
            PaperModel(folder, backend, threads)
            if holds_paper_model(folder)
            else Model(folder, backend, best=options.best, threads=threads)
        )

    @property
    def backend_name(self) -> str:
        return self._model.backend.value

    def track(self, layout: Layout, plane: int) -> Track[Any]:
        if plane and layout.complete and not self._best:
            return super().track(layout, plane)
        model = self._model
        if isinstance(model, PaperModel):
            return PaperTrack(layout, model)
        return (
            RefinedTrack(layout, model, plane > 0)
            if layout.complete
            else NetworkTrack(layout, model)
        )

    def close(self) -> None:
        self._model.close()


class OmpDecoder(Decoder):
    def __init__(self, options: DecoderOptions, backend: Backend) -> None:
        self._textbook, self._backend = options.textbook_omp, backend
        self._recoveries: dict[tuple[Operator, int], BlockRecovery] = {}
        self._resources = ExitStack()
        self._backend_name = super().backend_name  # until something needs solving
        BlockRecovery(
            np.eye(1, 256), textbook=True, backend=backend
        ).close()  # a wrong back end fails now

    @property
    def backend_name(self) -> str:
        return self._backend_name

    def track(self, layout: Layout, plane: int) -> Track[Any]:
        if layout.complete and plane == 0:
            log.info(
                "complete measurements leave OMP nothing to solve: it gives the linear picture"
            )
        return blockwise_track(layout, self._recover)

    def _recover(self, operator: Operator, measurements: NDArray[np.float32]) -> Blocks:
        count = measurements.shape[1]
        if (operator, count) not in self._recoveries:
            if len(self._recoveries) == MAX_OPEN_RECOVERIES:
                self.close()
            recovery = BlockRecovery(
                operator.matrix(count),
                textbook=self._textbook,
                noise_variance=operator.gain**2,
                backend=self._backend,
                threads=cores(),
            )
            self._recoveries[operator, count] = self._resources.enter_context(recovery)
            self._backend_name = recovery.backend_name
        pixels = self._recoveries[operator, count](measurements)
        return pixels.reshape(-1, operator.block, operator.block)

    def close(self) -> None:
        self._resources.close()
        self._recoveries.clear()


def open_decoder(options: DecoderOptions, backend: Backend, threads: int | None = None) -> Decoder:
    """CSVideoNet restores on `threads` threads, by default one a core, with the same pictures."""
    if options.decoder == DecoderName.csvideonet:
        return NetworkDecoder(options, backend, threads)
    return OmpDecoder(options, backend) if options.decoder == DecoderName.omp else Decoder()
