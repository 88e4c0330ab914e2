"""CSVideoNet as seen in a mirror. Its errors differ from view to view, so their mean is better."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from cloud.csvideonet.recurrence import Recurrence
from cloud.csvideonet.shapes import POSITION_CUES
from protocol.sensing.maps import Array

_AXES_OF_X_AND_Y = (3, 2)
BEST_FLOW_STEPS = 4  # it trains with two; more than four gain nothing
_MIRRORS = ((3,), (3, 2), (2,))


def _flipped(array: Array, axes: tuple[int, ...]) -> Array:
    return np.flip(array, axes).copy() if isinstance(array, np.ndarray) else array.flip(axes)


def mirrored(recurrence: Recurrence, axes: tuple[int, ...]) -> Recurrence:
    """Takes and gives everything the right way round, and mirrors it around each module."""

    def planes(*arrays: Array) -> list[Array]:
        return [_flipped(array, axes) for array in arrays]

    def vectors(array: Array, x_channel: int = 0) -> Array:
        flipped = _flipped(array, axes)
        for axis in axes:
            flipped[:, x_channel + _AXES_OF_X_AND_Y.index(axis)] *= -1
        return flipped

    def cued(cues: Array) -> Array:
        return vectors(cues, POSITION_CUES.start)

    def key(linear: Array, cues: Array) -> Array:
        return planes(recurrence.key(*planes(linear), cued(cues)))[0]

    def motion(*inputs: Array) -> Sequence[Array]:
        *pictures, flow, momentum, cues = inputs
        flow, momentum = recurrence.motion(
            *planes(*pictures), vectors(flow), *planes(momentum), cued(cues)
        )
        return vectors(flow), *planes(momentum)

    def synthesis(*inputs: Array) -> Sequence[Array]:
        return planes(*recurrence.synthesis(*planes(*inputs[:-1]), cued(inputs[-1])))

    return replace(recurrence, key=key, motion=motion, synthesis=synthesis)


def views_of(recurrence: Recurrence, best: bool) -> list[Recurrence]:
    if not best:
        return [replace(recurrence, thrifty=True)]
    recurrence = replace(recurrence, flow_steps=BEST_FLOW_STEPS)
    return [recurrence, *(mirrored(recurrence, axes) for axes in _MIRRORS)]


def in_four_views(refiner: Callable[..., Array]) -> Callable[..., Array]:
    def mean(*inputs: Array) -> Array:
        others = (
            _flipped(refiner(*(_flipped(x, axes) for x in inputs)), axes) for axes in _MIRRORS
        )
        return sum(others, refiner(*inputs)) / 4

    return mean
