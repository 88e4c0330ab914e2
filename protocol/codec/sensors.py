"""Measures how a frame differs from the state that both ends hold."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sized
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from protocol.codec.changes import take_changed
from protocol.codec.layout import Layout
from protocol.codec.measuring import measure, measure_planes, subtract_known
from protocol.codec.residuals import measure_residuals
from protocol.codec.search import find_vectors
from protocol.codec.state import MeasurementState, PictureState, State
from protocol.codec.transforms import MEASUREMENT_UNIT
from protocol.codec.update import UNITS_PER_LEVEL, Vectors
from protocol.errors import SparsecamError
from protocol.pictures import Picture, Plane

Floats = NDArray[np.float32]
Flags = NDArray[np.bool_]


class Sensed(NamedTuple):
    """The blocks that may send, a row each: how their measurements differ from the state's."""

    blocks: NDArray[np.int64]
    changes: NDArray[Any]  # row after row; a row ends early where the rest was not worth taking
    starts: NDArray[np.int64]  # of each row, and of what would be the next
    modes: NDArray[np.uint8]
    idle_errors: Floats  # the squared error of sending nothing
    energies: Floats  # the changes' squares, which differs from that after a restart
    vectors: Vectors | None = None
    vector_bits: float = 0


def _per_block(blocks: Sized) -> tuple[NDArray[np.uint8], Floats, Floats]:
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
    unit = 1.0  # of `Sensed.changes`, in levels

    def __init__(self, layout: Layout) -> None:
        self._layout, self._shapes = layout, tuple(layout.format.plane_shapes)
        block = layout.operator.block
        self._pixels = np.zeros((layout.blocks, block, block), np.uint8)  # as last sensed
        self.drift = np.zeros(layout.blocks, np.float32)

    def sense(
        self,
        picture: Picture,
        key: bool,
        steps: Floats,
        wanted: Flags,
        measured: Floats | None = None,
    ) -> Sensed:
        """Lets the state predict the frame; measures the blocks that changed or are `wanted`.

        Unless the layout is complete, a GPU may give what it `measured`: a row for every block.
        """
        if tuple(plane.shape for plane in picture.planes) != self._shapes:
            raise SparsecamError("a picture's planes do not have the sizes that its format gives")
        return self._sense(list(map(_contiguous, picture.planes)), key, steps, wanted, measured)

    def _take_changed(self, planes: list[Plane], steps: Floats, wanted: Flags) -> Flags:
        changed = wanted.copy()
        for plane, span in zip(planes, self._layout.spans, strict=True):
            take_changed(plane, span.start, self._pixels, steps, changed, self.drift)
        return changed

    @abstractmethod
    def _sense(
        self, planes: list[Plane], key: bool, steps: Floats, wanted: Flags, measured: Floats | None
    ) -> Sensed: ...


class _MeasurementSensor(Sensor):
    state: MeasurementState

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self.state = MeasurementState(layout)
        self.measurements = np.arange(layout.schedule.key_count, dtype=np.uint16)[None]

    def _sense(
        self, planes: list[Plane], key: bool, steps: Floats, wanted: Flags, measured: Floats | None
    ) -> Sensed:
        self.state.predict(key, None)
        layout, count = self._layout, self._layout.schedule.count(key)
        # Under a fixed schedule every block is wanted, so only `measure` needs their pixels.
        if layout.schedule.adaptive or (measured is None and not layout.operator.nested):
            wanted = self._take_changed(planes, steps, wanted)
        blocks = wanted.nonzero()[0]
        if measured is not None:
            changes = np.ascontiguousarray(measured[blocks, :count])
        elif layout.operator.nested:
            changes = measure_planes(layout, count, planes)
        else:
            changes = measure(layout.operator, count, self._pixels, blocks)
        outputs, unit = _per_block(blocks), np.float32(1 / UNITS_PER_LEVEL)
        subtract_known(changes, self.state.units, unit, blocks, *outputs)
        return Sensed(blocks, changes.ravel(), np.arange(0, changes.size + 1, count), *outputs)


class _PictureSensor(Sensor):
    state: PictureState
    unit = MEASUREMENT_UNIT

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self.state = PictureState(layout)
        self.measurements = self.state.transforms.measurements
        self._changes = np.empty(self._pixels.size, np.int16)
        self._vectors = np.zeros((*layout.cells, 2), np.int16)

    def _sense(
        self, planes: list[Plane], key: bool, steps: Floats, wanted: Flags, measured: Floats | None
    ) -> Sensed:
        state, vectors, bits = self.state, None, 0.0
        changed = self._take_changed(planes, steps, wanted)
        if not key:
            luma, vectors = state.references[0], np.zeros(self._vectors.shape, np.int16)
            bits = find_vectors(self._pixels, luma, changed, self._vectors, steps, vectors)
            self._vectors = vectors
        state.predict(key, vectors)

        blocks = (changed | state.moved).nonzero()[0]
        starts, row = np.zeros(len(blocks) + 1, np.int64), 0
        outputs = self._changes, starts, *_per_block(blocks)
        plan = steps, wanted, state.transforms.matrices
        for reference, span in zip(state.references, self._layout.spans, strict=True):
            row = measure_residuals(
                self._pixels, reference, span.start, span.stop, blocks, row, *(*plan, *outputs)
            )
        return Sensed(blocks, *outputs, vectors, bits)


def new_sensor(layout: Layout) -> Sensor:
    return _PictureSensor(layout) if layout.complete else _MeasurementSensor(layout)
