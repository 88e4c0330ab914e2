"""The decoders that work block by block: the linear one and OMP."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from cloud.tracks import Track
from protocol.codec.layout import Layout
from protocol.codec.state import MeasuredPlane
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
                if (arrived := plane.counts > 0).any():
                    state[arrived] = self._recover(operator, plane.values[arrived])
            else:
                share = index / (len(planes) + 1)
                guess = first if next_key is None else first + share * (next_key - first)
                missed = plane.values - operator.at(plane.values.shape[1]).sense(guess)
                state = guess + self._recover(operator, missed)
            yield state

    def _pixels(self, state: Blocks) -> NDArray[np.float32]:
        return np.asarray(from_blocks(state, self._shape))
