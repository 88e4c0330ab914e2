"""The paper's model as torch modules (Xu and Ren, section 3 and table 5)."""

from __future__ import annotations

from itertools import pairwise

import torch
from torch import Tensor, nn

from cloud.csvideonet.paper.shapes import BLOCK, FEATURES, HIDDEN, SLOTS


class BlockCnn(nn.Module):
    """A dense layer from measurements to a block, then convolutions of these `widths`."""

    def __init__(self, *widths: int) -> None:
        super().__init__()
        self.dense = nn.Conv2d(SLOTS, BLOCK**2, 1, bias=False)
        self.layers = nn.ModuleList(
            nn.Conv2d(a, b, 3, padding=1) for a, b in pairwise((1, *widths))
        )

    def forward(self, slots: Tensor) -> Tensor:
        features: Tensor = self.dense(slots).reshape(-1, 1, BLOCK, BLOCK)
        for layer in self.layers:
            features = layer(features).relu()
        return features


class KeyCnn(BlockCnn):
    """Eight layers. The last gives a picture for pre-training; the LSTM reads the one before."""

    def __init__(self) -> None:
        super().__init__(128, 64, 32, 32, FEATURES, FEATURES)
        self.leave = nn.Conv2d(FEATURES, 1, 3, padding=1)

    def forward(self, slots: Tensor) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        features = super().forward(slots)
        return features, self.leave(features)


class LstmLayer(nn.Module):
    """With the paper's peepholes. Convolutional, as its dense form has 500 million weights."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.gates = nn.Conv2d(inputs + HIDDEN, 4 * HIDDEN, 3, padding=1)
        self.peepholes = nn.Parameter(torch.zeros(3, HIDDEN, 1, 1))

    def forward(self, features: Tensor, output: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
        admit, keep, reveal, news = self.gates(torch.cat([features, output], 1)).split(HIDDEN, 1)
        admit, keep = admit + self.peepholes[0] * cell, keep + self.peepholes[1] * cell
        cell = keep.sigmoid() * cell + admit.sigmoid() * news.tanh()
        return (reveal + self.peepholes[2] * cell).sigmoid() * cell.tanh(), cell


class Lstm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first, self.second = LstmLayer(FEATURES), LstmLayer(HIDDEN)
        self.leave = nn.Conv2d(HIDDEN, 1, 3, padding=1)

    def forward(self, features: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        states = memory.split(HIDDEN, 1)
        first = self.first(features, *states[:2])
        second = self.second(first[0], *states[2:])
        # The LSTM's outputs lie within 1, and pictures within 2.
        return 4 * self.leave(second[0]), torch.cat([*first, *second], 1)


class PaperNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.paper_key = KeyCnn()
        self.paper_other = BlockCnn(64, FEATURES)
        self.paper_lstm = Lstm()
