"""The integer state that both ends keep, and how an update changes it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from protocol.codec import motion, transforms
from protocol.codec.corrections import correct_measurements, correct_picture
from protocol.codec.layout import Layout
from protocol.codec.update import UNITS_PER_LEVEL, MeasuredPlane, Update, Vectors


class State(ABC):
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.moved = np.zeros(layout.blocks, np.bool_)

    @abstractmethod
    def predict(self, key: bool, vectors: Vectors | None) -> None:
        """Turns the last frame into the starting point of the next."""

    @abstractmethod
    def correct(self, update: Update) -> None: ...

    def apply(self, update: Update) -> None:
        self.predict(update.key, update.vectors)
        self.correct(update)

    @abstractmethod
    def planes(self, update: Update) -> tuple[MeasuredPlane, ...]:
        """A snapshot, to be taken straight after applying `update`."""

    def _described(self, update: Update, values: NDArray[np.float32]) -> tuple[MeasuredPlane, ...]:
        layout = self.layout
        counts = layout.band_edges(update.key)[update.bands]
        steps = update.steps.in_levels(update.modes)
        changed = self.moved | (counts > 0) | update.key
        return tuple(
            MeasuredPlane(shape, counts[span], steps[span], changed[span], values[span])
            for shape, span in zip(layout.padded_shapes, layout.spans, strict=True)
        )


class MeasurementState(State):
    """The latest measurements of every block."""

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self.units = np.zeros((layout.blocks, layout.schedule.key_count), np.int32)

    def values(self, key: bool) -> NDArray[np.float32]:
        units = self.units[:, : self.layout.schedule.count(key)]
        return np.multiply(units, 1 / UNITS_PER_LEVEL, dtype=np.float32)

    def predict(self, key: bool, vectors: Vectors | None) -> None:
        if key:
            self.units[:] = 0

    def correct(self, update: Update) -> None:
        plan = update.bands, update.modes, self.layout.band_edges(update.key), update.steps
        correct_measurements(self.units, update.levels, *plan)

    def planes(self, update: Update) -> tuple[MeasuredPlane, ...]:
        return self._described(update, self.values(update.key))


class PictureState(State):
    """The picture that a complete set of measurements determines. As pixels, it can be moved."""

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self.transforms = transforms.of(layout.operator)
        self.references = [
            np.full((height + 2 * motion.MARGIN, width + 2 * motion.MARGIN), 128, np.uint8)
            for height, width in layout.padded_shapes
        ]

    def predict(self, key: bool, vectors: Vectors | None) -> None:
        self.moved[:] = False
        for index, reference in enumerate(self.references):
            if key:
                reference[:] = 128
            elif vectors is not None:
                first = self.layout.spans[index].start
                motion.move_cells(reference, vectors, min(index, 1), self.moved, first)

    def correct(self, update: Update) -> None:
        plan = update.bands, update.modes, self.layout.band_edges(update.key), update.steps
        forms, levels = self.transforms, update.levels
        for reference, span in zip(self.references, self.layout.spans, strict=True):
            used = correct_picture(
                reference, span.start, span.stop, levels, *plan, forms.matrices, forms.places
            )
            levels = levels[used:]

    def planes(self, update: Update) -> tuple[MeasuredPlane, ...]:
        inside = slice(motion.MARGIN, -motion.MARGIN)
        described = self._described(update, np.empty((self.layout.blocks, 0), np.float32))
        return tuple(
            replace(plane, pixels=reference[inside, inside].copy(), vectors=update.vectors)
            for plane, reference in zip(described, self.references, strict=True)
        )


def new_state(layout: Layout) -> State:
    return PictureState(layout) if layout.complete else MeasurementState(layout)
