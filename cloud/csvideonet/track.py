"""Restores a plane with CSVideoNet."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import replace

from cloud.csvideonet.evidence import Evidence, gather_evidence
from cloud.csvideonet.model import Model
from cloud.csvideonet.recurrence import Carry, Recurrence
from cloud.csvideonet.refining import Refining
from cloud.csvideonet.regions import changed_regions
from cloud.csvideonet.shapes import CUE_CELL, LEVELS_PER_UNIT, MEMORY_CELL
from cloud.tracks import Track
from protocol.codec.layout import Layout
from protocol.codec.update import MeasuredPlane
from protocol.pictures import Plane
from protocol.sensing.maps import Array

Carries = Sequence[Carry]  # one for each of the model's views


def _mean_picture(carries: Carries) -> Array:
    first, *others = (carry.picture for carry in carries)
    return sum(others, first) / len(carries) if others else first


class NetworkTrack(Track[Carries]):
    """Averages the model's views. Between two key frames, every second view runs backwards."""

    def __init__(self, layout: Layout, model: Model) -> None:
        super().__init__(layout, model.workers)
        self._place = model.place

    def _evidence(self, plane: MeasuredPlane, age: int, next_key_in: int | None = None) -> Evidence:
        operator, adaptive = self.layout.operator, self.layout.schedule.adaptive
        return gather_evidence(
            [plane],
            operator,
            adaptive=adaptive,
            age=age,
            next_key_in=next_key_in,
            convert=self._place.convert,
        )

    def _start(self, key: MeasuredPlane) -> Carries:
        evidence = self._evidence(key, 0)
        first, *others = (view.start(evidence) for view in self._place.views)
        first = replace(first, picture=_mean_picture([first, *others]))
        return [first, *(deepcopy(first) for _ in others)]

    def key_picture(self, key: MeasuredPlane) -> Array:
        return self._start(key)[0].picture

    def _follow(
        self, state: Carries, planes: Sequence[MeasuredPlane], age: int, next_key: Carries | None
    ) -> Iterator[Carries]:
        runs: list[Iterator[Carry]] = []
        for index, (view, carry) in enumerate(zip(self._place.views, state, strict=True)):
            ahead = next_key[index] if next_key else None
            if ahead and index % 2:
                runs.append(reversed(list(self._run(view, ahead, planes[::-1], age, carry))))
            else:
                runs.append(self._run(view, carry, planes, age, ahead))
        return zip(*runs, strict=True)

    def _run(
        self,
        view: Recurrence,
        carry: Carry,
        planes: Sequence[MeasuredPlane],
        age: int,
        next_key: Carry | None,
    ) -> Iterator[Carry]:
        if self.layout.schedule.adaptive and self._place.in_pieces:
            return (self._patched(view, carry, p, age + index) for index, p in enumerate(planes))
        frames = [
            self._evidence(plane, age + index, len(planes) - index if next_key else None)
            for index, plane in enumerate(planes)
        ]
        return view.follow(carry, frames, next_key)

    def _patched(self, view: Recurrence, carry: Carry, plane: MeasuredPlane, age: int) -> Carry:
        """Brings `carry` up to date in place, running the network only where something changed."""
        block = self.layout.operator.block
        for region in changed_regions(plane, block):
            parts = [
                whole[:, :, rows, columns]
                for whole, (rows, columns) in (
                    (carry.picture, region.cells(1)),
                    (carry.momentum, region.cells(CUE_CELL)),
                    (carry.memory, region.cells(MEMORY_CELL)),
                )
            ]
            evidence = self._evidence(region.crop(plane, block), age)
            (new,) = view.follow(Carry(*parts), [evidence], None)
            for part, values in zip(parts, (new.picture, new.momentum, new.memory), strict=True):
                part[:] = values
        return carry

    def _pixels(self, state: Carries) -> Plane:
        return self._place.pixels(_mean_picture(state))


class RefinedTrack(Track[Refining]):
    """For complete streams. The best size starts from the key CNN's picture."""

    def __init__(self, layout: Layout, model: Model, chroma: bool) -> None:
        super().__init__(layout, model.workers)
        self._place, self._chroma = model.place, chroma
        self._keys = NetworkTrack(layout, model) if model.best else None

    def _start(self, key: MeasuredPlane) -> Refining:
        refinement, restored = self._place.refinement(self._chroma), None
        if self._keys:
            restored = self._keys.key_picture(key)[0, 0] * LEVELS_PER_UNIT + 128
        refinement.start(key, restored)
        return refinement

    def _follow(
        self,
        state: Refining,
        planes: Sequence[MeasuredPlane],
        age: int,
        next_key: object,
    ) -> Iterator[Refining]:
        for plane in planes:
            state.advance(plane)
            yield state

    def _pixels(self, state: Refining) -> Plane:
        return state.picture()
