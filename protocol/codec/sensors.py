"""Measures how a frame differs from the state that both ends hold."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from protocol.codec.changes import take_changed
from protocol.codec.layout import Layout
from protocol.codec.measuring import BLOCKS_IN_CACHE, measure, subtract_known
from protocol.codec.residuals import take_residuals
from protocol.codec.search import find_vectors
from protocol.codec.state import MeasurementState, PictureState, State
from protocol.codec.update import RESTARTED, SPLIT, UNITS_PER_LEVEL, Vectors
from protocol.pictures import Picture, Plane


@dataclass(frozen=True, eq=False)
class Sensed:
    """The blocks that may send, a row each: how their measurements differ from the state's."""

    blocks: NDArray[np.int64]
    changes: NDArray[np.float32]
    modes: NDArray[np.uint8]
    idle_errors: NDArray[np.float32]  # the squared error of sending nothing
    vectors: Vectors | None = None
    vector_bits: float = 0


def _padded(plane: Plane, shape: tuple[int, int]) -> Plane:
    below, right = shape[0] - plane.shape[0], shape[1] - plane.shape[1]
    return np.asarray(cv2.copyMakeBorder(plane, 0, below, 0, right, cv2.BORDER_REPLICATE))


class Sensor(ABC):
    """`drift` is each block's squared change since it was last sensed."""

    state: State
    order: NDArray[np.uint16]  # the columns of `Sensed.changes`, first measurement first

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        block = layout.operator.block
        self._last_sensed = np.zeros((layout.blocks, block, block), np.uint8)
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
        self._measured = measured
        planes, changed = (
            list(map(_padded, picture.planes, self._layout.padded_shapes)),
            wanted.copy(),
        )
        for plane, span in zip(planes, self._layout.spans, strict=True):
            take_changed(
                plane, self._last_sensed[span], steps[span], changed[span], self.drift[span]
            )
        return self._measure(planes, changed, key, steps)

    @abstractmethod
    def _measure(
        self, planes: list[Plane], changed: NDArray[np.bool_], key: bool, steps: NDArray[np.float32]
    ) -> Sensed: ...


class _MeasurementSensor(Sensor):
    state: MeasurementState

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self.state = MeasurementState(layout)
        self.order = np.arange(layout.schedule.key_count, dtype=np.uint16)

    def _measure(
        self, planes: list[Plane], changed: NDArray[np.bool_], key: bool, steps: NDArray[np.float32]
    ) -> Sensed:
        self.state.predict(key, None)
        blocks = np.flatnonzero(changed)
        count = self._layout.schedule.count(key)
        if self._measured is None:
            changes = measure(self._layout.operator, count, self._last_sensed, blocks)
        else:
            changes = np.ascontiguousarray(self._measured[blocks, :count])
        idle_errors, restarts = np.empty(len(blocks), np.float32), np.empty(len(blocks), np.bool_)
        unit = np.float32(1 / UNITS_PER_LEVEL)
        subtract_known(changes, self.state.units, unit, blocks, idle_errors, restarts)
        return Sensed(blocks, changes, restarts.astype(np.uint8) * RESTARTED, idle_errors)


class _PictureSensor(Sensor):
    state: PictureState

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self.state = PictureState(layout)
        self.order = self.state.transforms.order.astype(np.uint16)
        self._maps = [operator.unordered() for operator in self.state.transforms.operators]
        self._residuals = np.empty(self._last_sensed.shape, np.float32)
        self._vectors = np.zeros((*layout.cells, 2), np.int16)

    def _measure(
        self, planes: list[Plane], changed: NDArray[np.bool_], key: bool, steps: NDArray[np.float32]
    ) -> Sensed:
        layout, state, block = self._layout, self.state, self._layout.operator.block
        vectors, bits = None, 0.0
        if not key:
            luma = state.references[0]
            vectors, bits = find_vectors(planes[0], luma, changed, block, self._vectors, steps)
            self._vectors = vectors
        state.predict(key, vectors)

        blocks = np.flatnonzero(changed | state.moved)
        residuals = self._residuals[: len(blocks)]
        modes, idle_errors = np.empty(len(blocks), np.uint8), np.empty(len(blocks), np.float32)
        for plane, reference, span in zip(planes, state.references, layout.spans, strict=True):
            rows = slice(*blocks.searchsorted([span.start, span.stop]))
            outputs = residuals[rows], modes[rows], idle_errors[rows]
            take_residuals(plane, reference, blocks[rows] - span.start, steps[span], *outputs)
        changes = residuals.reshape(len(blocks), block * block)  # each row is replaced in place
        for halvings, block_map in enumerate(self._maps):
            chosen = np.flatnonzero(modes // SPLIT == halvings)
            for start in range(0, len(chosen), BLOCKS_IN_CACHE):
                part = chosen[start : start + BLOCKS_IN_CACHE]
                changes[part] = block_map.sense(residuals[part])
        return Sensed(blocks, changes, modes, idle_errors, vectors, bits)


def new_sensor(layout: Layout) -> Sensor:
    return _PictureSensor(layout) if layout.complete else _MeasurementSensor(layout)
