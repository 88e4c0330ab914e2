"""The non-key CNN and its LSTM."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from cloud.csvideonet.network.layers import (
    DIFFERENCE_GAIN,
    FINE_GAIN,
    Fold,
    Gated,
    Grid,
    Residual,
    bands,
    channels_last,
    convolution,
    detail,
    doubled,
    local_sizes,
    only_if,
    silent,
    spread,
    unfolded,
)
from cloud.csvideonet.shapes import BLEND_CUE, CUES, MEMORY


def _slopes(*pictures: Tensor) -> Tensor:
    """Slopes and curvature. Adding some shifts or blurs a picture more finely than the flow can."""
    padded = functional.pad(torch.cat(pictures, 1).detach(), (1, 1, 1, 1), "replicate")
    left, right = padded[..., 1:-1, :-2], padded[..., 1:-1, 2:]
    up, down = padded[..., :-2, 1:-1], padded[..., 2:, 1:-1]
    curvature = (left + right + up + down) / 4 - padded[..., 1:-1, 1:-1]
    return torch.cat([(right - left) / 2, (down - up) / 2, curvature], 1)


class Synthesis(nn.Module):
    """The light CNN that non-key frames share, around the convolutional LSTM.

    It weighs two estimates of the frame, `past` and `rival`, by what the measurements had to add
    to each, and restores detail. The LSTM's input and forget gates are coupled, which bounds its
    cell over runs of any length.
    """

    def __init__(self, best: bool) -> None:
        super().__init__()
        self.best = best
        self.fold = Fold(*[DIFFERENCE_GAIN] * 4)
        self.enter = convolution(16, 16)
        self.cues = convolution(CUES + 2, 32, 1)
        self.early = only_if(best, Grid(16))
        self.down = convolution(16, 32, 2, stride=2)
        self.before = only_if(best, Residual(32), Gated(32, 48, gap=2), Gated(32, 48))
        self.gates = convolution(32 + MEMORY // 2, 3 * MEMORY // 2, 1)
        self.after = convolution(32 + MEMORY // 2, 32)
        self.up = convolution(32, 64, 1)
        self.late = only_if(best, Gated(16, 24))
        self.merge = convolution(16, 16)
        self.leave = silent(convolution(16, 8))
        self.weigh = silent(convolution(16, 3, 1))
        self.shift = only_if(best, silent(convolution(16, 6, 1)))

    def forward(
        self,
        past: Tensor,
        past_residual: Tensor,
        rival: Tensor,
        rival_residual: Tensor,
        memory: Tensor,
        cues: Tensor,
    ) -> tuple[Tensor, Tensor]:
        coarse, fine = bands(past)
        texture = coarse + fine * (FINE_GAIN / 2 / DIFFERENCE_GAIN)
        folded = self.fold(texture, rival - past, past_residual, rival_residual)
        sizes = local_sizes(folded, slice(4), slice(4, None))
        strength, unrest = spread(sizes).split(1, 1)
        texture, *changes = folded.split(4, 1)
        fine = self.enter(channels_last(texture / strength, *(each / unrest for each in changes)))
        cued = self.cues(channels_last(cues, sizes.log() + 1))
        fine = self.early(fine)
        coarse = self.before(self.down(fine.relu()) + doubled(cued))

        hidden, cell = memory[:, : MEMORY // 2], memory[:, MEMORY // 2 :]
        forget, candidate, reveal = self.gates(torch.cat([coarse, hidden], 1)).split(MEMORY // 2, 1)
        candidate = candidate.tanh()
        cell = candidate + forget.sigmoid() * (cell - candidate)
        hidden = reveal.sigmoid() * cell

        context = self.up(self.after(torch.cat([coarse, hidden], 1)).relu_() + coarse)
        context = unfolded(context)
        features = self.merge(self.late(fine + context)).relu_() + context
        blend = functional.interpolate(cues[:, BLEND_CUE : BLEND_CUE + 1], scale_factor=4.0)
        first, second, third = self.weigh(features).split(1, 1)
        mixed = (first + blend) * changes[0] + second * changes[1] + third * changes[2]
        added = mixed * (1 / DIFFERENCE_GAIN) + detail(self.leave(features), sizes[:, :1], cues)
        picture = past + unfolded(added)
        if self.best:
            shifts = doubled(self.shift(features).contiguous())
            picture = picture + (shifts * _slopes(past, rival)).sum(1, keepdim=True)
        return picture, torch.cat([hidden, cell], 1)
