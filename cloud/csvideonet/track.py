"""Restores luma with CSVideoNet."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from cloud.csvideonet.evidence import Evidence, gather_evidence
from cloud.csvideonet.recurrence import Carry, Recurrence
from cloud.csvideonet.shapes import LEVELS_PER_UNIT
from cloud.tracks import Track, to_bytes
from protocol.codec.layout import Layout
from protocol.codec.update import MeasuredPlane
from protocol.pictures import Plane


class NetworkTrack(Track[Carry]):
    def __init__(self, layout: Layout, recurrence: Recurrence) -> None:
        super().__init__(layout)
        self._recurrence = recurrence

    def _evidence(self, plane: MeasuredPlane, age: int, next_key_in: int | None = None) -> Evidence:
        operator, adaptive = self.layout.operator, self.layout.schedule.adaptive
        return gather_evidence(
            [plane], operator, adaptive=adaptive, age=age, next_key_in=next_key_in
        )

    def _start(self, key: MeasuredPlane) -> Carry:
        return self._recurrence.start(self._evidence(key, 0))

    def _follow(
        self, state: Carry, planes: Sequence[MeasuredPlane], age: int, next_key: Carry | None
    ) -> Iterator[Carry]:
        frames = [
            self._evidence(plane, age + index, len(planes) - index if next_key else None)
            for index, plane in enumerate(planes)
        ]
        return self._recurrence.follow(state, frames, next_key)

    def _pixels(self, state: Carry) -> Plane:
        return to_bytes(state.picture[0, 0], LEVELS_PER_UNIT)
