"""Restores luma with CSVideoNet."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from cloud.csvideonet.evidence import Evidence, gather_evidence
from cloud.csvideonet.model import Model
from cloud.csvideonet.recurrence import Carry
from cloud.csvideonet.regions import changed_regions
from cloud.csvideonet.shapes import CUE_CELL, LEVELS_PER_UNIT, MEMORY_CELL
from cloud.tracks import Track, to_bytes
from protocol.codec.layout import Layout
from protocol.codec.update import MeasuredPlane
from protocol.pictures import Plane
from trt_engines.backend import Backend


class NetworkTrack(Track[Carry]):
    def __init__(self, layout: Layout, model: Model) -> None:
        super().__init__(layout)
        self._model, self._recurrence = model, model.recurrence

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
        # A GPU takes whole frames: each new shape would cost it a new engine.
        if self.layout.schedule.adaptive and self._model.backend == Backend.onnxruntime:
            return (self._patched(state, plane, age + index) for index, plane in enumerate(planes))
        frames = [
            self._evidence(plane, age + index, len(planes) - index if next_key else None)
            for index, plane in enumerate(planes)
        ]
        return self._recurrence.follow(state, frames, next_key)

    def _patched(self, carry: Carry, plane: MeasuredPlane, age: int) -> Carry:
        """Brings `carry` up to date in place, running the network only where something changed."""
        block = self.layout.operator.block
        for region in changed_regions(plane, block):
            views = [
                whole[:, :, rows, columns]
                for whole, (rows, columns) in (
                    (carry.picture, region.cells(1)),
                    (carry.momentum, region.cells(CUE_CELL)),
                    (carry.memory, region.cells(MEMORY_CELL)),
                )
            ]
            evidence = self._evidence(region.crop(plane, block), age)
            (new,) = self._recurrence.follow(Carry(*views), [evidence], None)
            for view, part in zip(views, (new.picture, new.momentum, new.memory), strict=True):
                view[:] = part
        return carry

    def _pixels(self, state: Carry) -> Plane:
        return to_bytes(state.picture[0, 0], LEVELS_PER_UNIT)
