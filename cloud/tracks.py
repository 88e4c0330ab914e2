"""What every decoder offers: a track, which restores one plane of a stream frame by frame."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Generic, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from protocol.codec.layout import Layout
from protocol.codec.update import MeasuredPlane
from protocol.pictures import Plane

State = TypeVar("State")


def to_bytes(centred: NDArray[np.float32], scale: float = 1) -> Plane:
    """Scales, shifts by 128, rounds and saturates in one pass."""
    return np.asarray(cv2.addWeighted(centred, scale, centred, 0, 128, dtype=cv2.CV_8U))


class Track(ABC, Generic[State]):
    """A key frame depends on nothing before it, so decoding can start at any with one result."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self._next_key: State | None = None

    def restore(
        self, planes: Sequence[MeasuredPlane], age: int, next_key: MeasuredPlane | None
    ) -> Iterator[Plane]:
        """Padded pixels for consecutive `planes`, the first of them `age` after its key frame.

        `next_key`, if given, directly follows them and starts the next call.
        """
        if age == 0:
            self._state = self._start(planes[0]) if self._next_key is None else self._next_key
            yield self._pixels(self._state)
            planes, age = planes[1:], 1
        self._next_key = None if next_key is None else self._start(next_key)
        for self._state in self._follow(self._state, planes, age, self._next_key):  # noqa: B020
            yield self._pixels(self._state)

    @abstractmethod
    def _start(self, key: MeasuredPlane) -> State: ...

    @abstractmethod
    def _follow(
        self, state: State, planes: Sequence[MeasuredPlane], age: int, next_key: State | None
    ) -> Iterator[State]: ...

    @abstractmethod
    def _pixels(self, state: State) -> Plane: ...
