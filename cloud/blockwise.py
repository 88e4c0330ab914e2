"""The decoders that work block by block: the linear one and OMP."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cloud.tracks import Track, to_bytes
from protocol.codec.layout import Layout
from protocol.codec.update import MeasuredPlane
from protocol.pictures import Plane
from protocol.sensing.maps import from_blocks
from protocol.sensing.operators import Operator

Blocks = NDArray[np.float32]
Recover = Callable[[Operator, NDArray[np.float32]], Blocks]


def recover_linearly(operator: Operator, measurements: NDArray[np.float32]) -> Blocks:
    return np.asarray(operator.at(measurements.shape[1]).estimate(measurements))


class BlockwiseTrack(Track[Blocks]):
    """Under a fixed schedule, recovers only what a blend of the two key frames fails to explain."""

    def __init__(self, layout: Layout, recover: Recover) -> None:
        super().__init__(layout)
        self._recover = recover

    def _start(self, key: MeasuredPlane) -> Blocks:
        self._shape = key.shape
        return self._recover(self.layout.operator, key.values)

    def _follow(
        self, state: Blocks, planes: Sequence[MeasuredPlane], age: int, next_key: Blocks | None
    ) -> Iterator[Blocks]:
        operator, first = self.layout.operator, state
        for index, plane in enumerate(planes, 1):
            if self.layout.schedule.adaptive:
                if plane.changed.any():
                    state[plane.changed] = self._recover(operator, plane.values[plane.changed])
            else:
                share = index / (len(planes) + 1)
                guess = first if next_key is None else first + share * (next_key - first)
                missed = plane.values - operator.at(plane.values.shape[1]).sense(guess)
                state = guess + self._recover(operator, missed)
            yield state

    def _pixels(self, state: Blocks) -> Plane:
        return to_bytes(from_blocks(state, self._shape))


class CompleteTrack(Track[MeasuredPlane]):
    """Complete measurements leave nothing to solve for: the codec's own picture is the answer."""

    def _start(self, key: MeasuredPlane) -> MeasuredPlane:
        return key

    def _follow(
        self,
        state: MeasuredPlane,
        planes: Sequence[MeasuredPlane],
        age: int,
        next_key: MeasuredPlane | None,
    ) -> Iterator[MeasuredPlane]:
        return iter(planes)

    def _pixels(self, state: MeasuredPlane) -> Plane:
        assert state.pixels is not None
        return state.pixels


def blockwise_track(layout: Layout, recover: Recover) -> Track[Any]:
    return CompleteTrack(layout) if layout.complete else BlockwiseTrack(layout, recover)
