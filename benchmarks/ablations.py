"""CSVideoNet with a part taken away, and not trained again, to show what that part adds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from cloud.csvideonet.model import SHIPPED_WEIGHTS, Model
from cloud.csvideonet.track import Carries, NetworkTrack
from cloud.decoders import Decoder
from cloud.tracks import Track
from protocol.codec.layout import Layout
from protocol.codec.update import MeasuredPlane
from protocol.sensing.maps import Array
from trt_engines.backend import Backend


class _Ablation(Decoder):
    def __init__(self, weights: Path | None, backend: Backend) -> None:
        self._model = Model(weights or SHIPPED_WEIGHTS, backend)

    @property
    def backend_name(self) -> str:
        return self._model.backend.value

    def close(self) -> None:
        self._model.close()


class _KeyTrack(NetworkTrack):
    def _follow(
        self, state: Carries, planes: Sequence[MeasuredPlane], age: int, next_key: Carries | None
    ) -> Iterator[Carries]:
        return map(self._start, planes)


class CnnAlone(_Ablation):
    """The key CNN restores every frame on its own."""

    def track(self, layout: Layout, plane: int) -> Track[Any]:
        return _KeyTrack(layout, self._model)


class NoMemory(_Ablation):
    """The LSTM forgets all at every frame. The last picture is still warped onto the next."""

    def __init__(self, weights: Path | None, backend: Backend) -> None:
        super().__init__(weights, backend)
        (whole,) = self._model.place.views

        def synthesis(*inputs: Array) -> Sequence[Array]:
            picture, memory = whole.synthesis(*inputs)
            return picture, 0 * memory

        self._model.place.views = [replace(whole, synthesis=synthesis)]

    def track(self, layout: Layout, plane: int) -> Track[Any]:
        return NetworkTrack(layout, self._model)
