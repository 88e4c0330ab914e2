"""Measures how a frame differs from the state that both ends hold."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sized
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from protocol.codec.changes import take_changed
from protocol.codec.layout import Layout
from protocol.codec.measuring import measure, subtract_known
from protocol.codec.residuals import measure_residuals
from protocol.codec.search import find_vectors
from protocol.codec.state import MeasurementState, PictureState, State
from protocol.codec.update import UNITS_PER_LEVEL, Vectors
from protocol.errors import SparsecamError
from protocol.pictures import Picture, Plane


@dataclass(frozen=True, eq=False)
class Sensed:
    """The blocks that may send, a row each: how their measurements differ from the state's."""

    blocks: NDArray[np.int64]
    changes: NDArray[np.float32]
    modes: NDArray[np.uint8]
    idle_errors: NDArray[np.float32]  # the squared error of sending nothing
    energies: NDArray[np.float32]  # the changes' squares, which differs from that after a restart
    vectors: Vectors | None = None
    vector_bits: float = 0


def _per_block(blocks: Sized) -> tuple[NDArray[np.uint8], NDArray[np.float32], NDArray[np.float32]]:
    """Room for modes, idle errors and energies."""
    count = len(blocks)
    return np.empty(count, np.uint8), np.empty(count, np.float32), np.empty(count, np.float32)


def _contiguous(plane: Plane) -> Plane:
    """Read-only too, so that numba compiles for one kind of array."""
    view = np.ascontiguousarray(plane).view()
    view.flags.writeable = False
    return view


class Sensor(ABC):
    """`drift` is each block's squared change since it was last sensed."""

    state: State
    measurements: NDArray[np.uint16]  # in each column of `Sensed.changes`, by number of halvings

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        block = layout.operator.block
        self._pixels = np.zeros((layout.blocks, block, block), np.uint8)  # as last sensed
        self.drift = np.zeros(layout.blocks, np.float32)

    def sense(
        self,
        picture: Picture,
        key: bool,
        steps: NDArray[np.float32],
        wanted: NDArray[np.bool_],
        measured: NDArray[np.float32] | None = None,
    ) -> Sensed:
        """Lets the state predict the frame; measures the blocks that changed or are `wanted`.

        Unless the layout is complete, a GPU may give what it `measured`: a row for every block.
        """
        changed, shapes = wanted.copy(), self._layout.format.plane_shapes
        for plane, shape, span in zip(picture.planes, shapes, self._layout.spans, strict=True):
            if plane.shape != shape:  # the kernels would read past it
                raise SparsecamError(f"a plane of {plane.shape} does not fit its format's {shape}")
            take_changed(
                _contiguous(plane), self._pixels[span], steps[span], changed[span], self.drift[span]
            )
        return self._measure(changed, key, steps, measured)

    @abstractmethod
    def _measure(
        self,
        changed: NDArray[np.bool_],
        key: bool,
        steps: NDArray[np.float32],
        measured: NDArray[np.float32] | None,
    ) -> Sensed: ...


class _MeasurementSensor(Sensor):
    state: MeasurementState

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self.state = MeasurementState(layout)
        self.measurements = np.arange(layout.schedule.key_count, dtype=np.uint16)[None]

    def _measure(
        self,
        changed: NDArray[np.bool_],
        key: bool,
        steps: NDArray[np.float32],
        measured: NDArray[np.float32] | None,
    ) -> Sensed:
        self.state.predict(key, None)
        blocks, count = np.flatnonzero(changed), self._layout.schedule.count(key)
        if measured is None:
            changes = measure(self._layout.operator, count, self._pixels, blocks)
        else:
            changes = np.ascontiguousarray(measured[blocks, :count])
        outputs, unit = _per_block(blocks), np.float32(1 / UNITS_PER_LEVEL)
        subtract_known(changes, self.state.units, unit, blocks, *outputs)
        return Sensed(blocks, changes, *outputs)


class _PictureSensor(Sensor):
    state: PictureState

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self.state = PictureState(layout)
        self.measurements = self.state.transforms.measurements
        self._changes = np.empty((layout.blocks, layout.operator.block**2), np.float32)
        self._vectors = np.zeros((*layout.cells, 2), np.int16)

    def _measure(
        self,
        changed: NDArray[np.bool_],
        key: bool,
        steps: NDArray[np.float32],
        measured: NDArray[np.float32] | None,
    ) -> Sensed:
        state, vectors, bits = self.state, None, 0.0
        if not key:
            luma, vectors = state.references[0], np.zeros_like(self._vectors)
            bits = find_vectors(self._pixels, luma, changed, self._vectors, steps, vectors)
            self._vectors = vectors
        state.predict(key, vectors)

        blocks = np.flatnonzero(changed | state.moved)
        sensed = Sensed(blocks, self._changes[: len(blocks)], *_per_block(blocks), vectors, bits)
        for reference, span in zip(state.references, self._layout.spans, strict=True):
            rows = slice(*blocks.searchsorted([span.start, span.stop]))
            measure_residuals(
                self._pixels[span],
                reference,
                blocks[rows] - span.start,
                steps[span],
                state.transforms.matrices,
                sensed.changes[rows],
                sensed.modes[rows],
                sensed.idle_errors[rows],
                sensed.energies[rows],
            )
        return sensed


def new_sensor(layout: Layout) -> Sensor:
    return _PictureSensor(layout) if layout.complete else _MeasurementSensor(layout)
