"""Runs the front on a GPU where there is one, and says so where the CPU must do its work."""

from __future__ import annotations

import contextlib
import logging
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from edge.rate import RatePlan
from protocol.codec.layout import Layout
from protocol.pictures import Picture, PictureFormat
from trt_engines import cuda
from trt_engines.backend import Backend
from trt_engines.errors import EngineError
from trt_engines.runner import Runner
from trt_engines.selection import open_runner

if TYPE_CHECKING:
    from edge.ccn_yolo.own import CcnModel

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Measured:
    """(blocks, count) for either kind of frame, as only the encoder knows which this will be."""

    key: NDArray[np.float32]
    other: NDArray[np.float32]

    def rows(self, key: bool) -> NDArray[np.float32]:
        return self.key if key else self.other


@dataclass(frozen=True, eq=False)
class Worked:
    """What the GPU did for a picture. None is left to the CPU."""

    cells: NDArray[np.float32] | None = None
    measured: Measured | None = None


def _senses_source(plan: RatePlan) -> bool:
    """A complete layout senses what motion leaves of a block, and noise is added later on."""
    layout = Layout(PictureFormat(1, 1), plan.operator, plan.schedule)
    return not layout.complete and plan.noise_snr_db is None


class DeviceFront:
    """Serves pictures of the first one's format, as each format needs engines of its own.

    Belongs to the thread that first calls it.
    """

    def __init__(self, backend: Backend, plan: RatePlan | None = None) -> None:
        self.backend = backend  # once it has run, the one that it ran on
        self._asked = backend
        self._plan = plan if plan and _senses_source(plan) else None
        self._format: PictureFormat | None = None
        self._runners: dict[CcnModel | None, Runner] = {}
        self._usable = backend != Backend.onnxruntime
        if backend == Backend.auto:
            try:
                cuda.require_driver()
            except EngineError:
                self._usable = False

    def __call__(self, picture: Picture, model: CcnModel | None = None) -> Worked:
        self._format = self._format or picture.format
        if not (self._usable and (model or self._plan) and picture.format == self._format):
            return Worked()
        try:
            if model not in self._runners:
                from edge.front.graph import front_network  # slow to import

                network = front_network(picture.format, model, self._matrix)
                self._runners[model] = open_runner(network, self._asked, gpu_only=True)
            outputs = self._runners[model](*(plane[None, None] for plane in picture.planes))
        except EngineError as error:
            if self._asked != Backend.auto:
                raise
            log.warning("resizing and sensing on the CPU, as %s", error)
            self._usable = False
            with contextlib.suppress(EngineError):  # after a CUDA fault, freeing fails too
                self.close()
            return Worked()
        self.backend, measured = self._runners[model].backend, None
        if self._plan:
            schedule, both = self._plan.schedule, outputs[-1]
            measured = Measured(both[:, : schedule.key_count], both[:, -schedule.other_count :])
        return Worked(outputs[0] if model else None, measured)

    @cached_property
    def _matrix(self) -> NDArray[np.float32] | None:
        if self._plan is None:
            return None
        counts = dict.fromkeys(map(self._plan.schedule.count, (True, False)))
        return np.concatenate([self._plan.operator.matrix(count) for count in counts])

    def close(self) -> None:
        with contextlib.ExitStack() as stack:
            while self._runners:
                stack.enter_context(self._runners.popitem()[1])
