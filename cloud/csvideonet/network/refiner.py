"""The small recurrent CNN for complete streams, where only quantisation error is left to remove."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from cloud.csvideonet.network.layers import convolution, silent
from cloud.csvideonet.shapes import BLOCK_CUES
from protocol.bases import dct_1d

WIDTH = 32
JUDGING_WIDTH = 16


def _whitening() -> Tensor:
    """The 8x8 cosines, scaled so that pictures have about as much of each. It ignores the mean."""
    cosines, frequencies = torch.tensor(dct_1d(8), dtype=torch.float32), torch.arange(8.0)
    radii = torch.hypot(frequencies[:, None], frequencies).reshape(-1, 1)
    return torch.kron(cosines, cosines) * (radii / 4).clamp(max=1.5) ** 1.3


class Refiner(nn.Module):
    """Shrinks a block in a learned, overlapping transform. The features' sizes decide how far.

    `window` is the codec's picture of the block with its halo. `history` is the last frame's
    correction, moved along the codec's vectors, and what the codec has added since. These and the
    new correction are measured in steps. The path from them to it has no bias, so flat stays flat.
    """

    whitening: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("whitening", _whitening(), persistent=False)
        self.spectra = nn.Parameter(convolution(64, WIDTH, 1).weight.data)
        self.history = convolution(2, WIDTH, 4, stride=4, bias=False)
        self.history.padding = (2, 2)  # the features lie on the corners of the 4x4 squares
        self.sizes = convolution(WIDTH, JUDGING_WIDTH, 1)
        self.cues = convolution(BLOCK_CUES, JUDGING_WIDTH, 1)
        self.around = nn.Conv2d(JUDGING_WIDTH, JUDGING_WIDTH, 3, padding=1, groups=JUDGING_WIDTH)
        self.judge = convolution(JUDGING_WIDTH, JUDGING_WIDTH, 1)
        self.first_gate = convolution(JUDGING_WIDTH, WIDTH, 1)
        self.mix = convolution(WIDTH, WIDTH, 1, bias=False)
        self.second_gate = convolution(JUDGING_WIDTH, WIDTH, 1)
        self.keep = silent(convolution(JUDGING_WIDTH, 1, 1))
        self.leave = silent(nn.Conv2d(WIDTH, 16, 2, bias=False))
        nn.init.kaiming_uniform_(self.around.weight, a=1)

    def forward(self, window: Tensor, history: Tensor, cues: Tensor) -> Tensor:
        filters = self.spectra.flatten(1) @ self.whitening
        features = functional.conv2d(window, filters.reshape(WIDTH, 1, 8, 8), stride=4)
        features = (features + self.history(history)).clamp(-2, 2)
        judged = (self.sizes(features.abs()) + self.cues(cues)).relu_()
        judged = self.judge(self.around(judged).relu_()).relu_()
        features = self.mix(features * self.first_gate(judged).sigmoid())
        detail = self.leave(features * self.second_gate(judged).sigmoid())
        kept = functional.avg_pool2d(self.keep(judged), 2, 1) + 0.7
        carried = history[:, :1] * functional.interpolate(kept, scale_factor=4.0)
        return carried + functional.pixel_shuffle(detail, 4)
