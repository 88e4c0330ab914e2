"""CSVideoNet as seen in a mirror. Its errors differ from view to view, so their mean is better."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cloud.csvideonet.recurrence import Recurrence
from cloud.csvideonet.shapes import POSITION_CUES
from protocol.sensing.maps import Array

_AXES_OF_X_AND_Y = np.array([3, 2])


def mirrored(recurrence: Recurrence, *, across: bool, down: bool) -> Recurrence:
    """Takes and gives everything the right way round, and mirrors it around each module."""
    flips = np.array([across, down])
    axes, signs = tuple(_AXES_OF_X_AND_Y[flips]), np.where(flips, -1, 1).astype(np.float32)

    def planes(*arrays: Array) -> list[Array]:
        return [np.flip(array, axes).copy() for array in arrays]

    def vectors(flow: Array) -> Array:
        return planes(flow)[0] * signs[:, None, None]

    def cued(cues: Array) -> Array:
        (flipped,) = planes(cues)
        flipped[:, POSITION_CUES] *= signs[:, None, None]
        return flipped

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


def four_views(recurrence: Recurrence) -> list[Recurrence]:
    flips = ((True, False), (True, True), (False, True))
    return [recurrence, *(mirrored(recurrence, across=x, down=y) for x, y in flips)]
