"""Restores luma with the paper's model."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from cloud.csvideonet.model import Parts, part_path
from cloud.csvideonet.paper.shapes import BLOCK, COUNTS, MEMORY, slotted
from cloud.csvideonet.shapes import LEVELS_PER_UNIT
from cloud.tracks import Track, to_bytes
from protocol.codec.layout import Layout
from protocol.codec.update import MeasuredPlane
from protocol.errors import SparsecamError
from protocol.pictures import Plane
from protocol.sensing import baseline
from protocol.sensing.maps import from_blocks
from trt_engines.backend import Backend
from trt_engines.runner import Network

if TYPE_CHECKING:
    import torch

PAPER_PARTS = ("paper_key", "paper_other", "paper_lstm")
CNN_ALONE = "cnn-alone"  # the folder of the key CNN as it was after pre-training
Blocks = NDArray[np.float32]


def holds_paper_model(folder: Path) -> bool:
    return part_path(folder, PAPER_PARTS[0]).exists()


def _module(name: str) -> torch.nn.Module:
    from cloud.csvideonet.paper.network import PaperNet

    return PaperNet().get_submodule(name)


class PaperModel(Parts):
    """A folder with the key CNN alone restores every frame on its own, with that."""

    def __init__(self, folder: Path, backend: Backend, threads: int | None = None) -> None:
        whole = part_path(folder, PAPER_PARTS[-1]).exists()
        names = PAPER_PARTS if whole else PAPER_PARTS[:1]
        networks = [Network(part_path(folder, name), partial(_module, name)) for name in names]
        super().__init__(networks, backend, threads)


class PaperTrack(Track[Sequence[Blocks]]):
    """Its state is the blocks' pictures and the LSTM's memory. It never looks ahead."""

    def __init__(self, layout: Layout, model: PaperModel) -> None:
        counts = {layout.schedule.key_count, layout.schedule.other_count}
        if layout.operator != baseline("bernoulli", BLOCK) or not counts <= set(COUNTS):
            raise SparsecamError("the paper's model restores --sensing bernoulli with --cr only")
        super().__init__(layout, model.workers)
        self._key, *self._recurrent = model.runners

    def _start(self, key: MeasuredPlane) -> Sequence[Blocks]:
        self._shape = key.shape
        features, pictures = self._key(slotted(key.values))
        if not self._recurrent:
            return [pictures]
        memory = np.zeros((len(features), MEMORY, BLOCK, BLOCK), np.float32)
        return self._recurrent[1](features, memory)

    def _follow(
        self,
        state: Sequence[Blocks],
        planes: Sequence[MeasuredPlane],
        age: int,
        next_key: Sequence[Blocks] | None,
    ) -> Iterator[Sequence[Blocks]]:
        for plane in planes:
            if self._recurrent:
                other, lstm = self._recurrent
                state = lstm(*other(slotted(plane.values)), state[1])
            else:
                state = self._start(plane)
            yield state

    def _pixels(self, state: Sequence[Blocks]) -> Plane:
        return to_bytes(from_blocks(state[0][:, 0], self._shape), LEVELS_PER_UNIT)
