"""What every decoder offers: a track, which restores one plane of a stream frame by frame."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future
from typing import Generic, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from cloud.workers import NO_WORKERS, Workers
from protocol.codec.layout import Layout
from protocol.codec.update import MeasuredPlane
from protocol.errors import SparsecamError
from protocol.pictures import Plane

State = TypeVar("State")


def to_bytes(centred: NDArray[np.float32], scale: float = 1) -> Plane:
    """Scales, shifts by 128, rounds and saturates in one pass."""
    return np.asarray(cv2.addWeighted(centred, scale, centred, 0, 128, dtype=cv2.CV_8U))


class Track(ABC, Generic[State]):
    """A key frame depends on nothing before it, so decoding can start at any with one result."""

    def __init__(self, layout: Layout, workers: Workers = NO_WORKERS) -> None:
        self.layout, self.workers = layout, workers
        self._legacy: Future[State] | None = None  # the state that the next call starts from
        self._legacy_is_key = False

    def restore(
        self, planes: Sequence[MeasuredPlane], age: int, next_key: MeasuredPlane | None
    ) -> Iterator[Plane]:
        """Padded pixels for consecutive `planes`, the first of them `age` after its key frame.

        `next_key`, if given, directly follows them and starts the next call. That call may come
        before this one's pixels are read, and then workers restore both at once.
        """
        inherited = self._legacy if age or self._legacy_is_key else None
        self._legacy, self._legacy_is_key = Future(), next_key is not None
        job = self._restored(planes, age, next_key, inherited, self._legacy)
        return self.workers.begin(job, after=inherited if age else None)

    def _restored(
        self,
        planes: Sequence[MeasuredPlane],
        age: int,
        next_key: MeasuredPlane | None,
        inherited: Future[State] | None,
        legacy: Future[State],
    ) -> Generator[Plane, None, None]:
        try:
            ahead = None
            if next_key:  # first, as the next group waits for it
                legacy.set_result(ahead := self._start(next_key))
            state = inherited.result() if inherited else self._start(planes[0])
            if age == 0:
                yield self._pixels(state)
                planes, age = planes[1:], 1
            for state in self._follow(state, planes, age, ahead):  # noqa: B020
                yield self._pixels(state)
            if not next_key:
                legacy.set_result(state)
        finally:
            if not legacy.done():
                legacy.set_exception(SparsecamError("an earlier frame could not be restored"))

    @abstractmethod
    def _start(self, key: MeasuredPlane) -> State: ...

    @abstractmethod
    def _follow(
        self, state: State, planes: Sequence[MeasuredPlane], age: int, next_key: State | None
    ) -> Iterator[State]: ...

    @abstractmethod
    def _pixels(self, state: State) -> Plane: ...
