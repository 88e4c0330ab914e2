"""The key-frame CNN."""

from __future__ import annotations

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
    local_sizes,
    only_if,
    silent,
    spread,
    unfolded,
)
from cloud.csvideonet.shapes import CUES


class KeyCnn(nn.Module):
    """The deep CNN: restores a key frame from its own measurements alone."""

    def __init__(self, best: bool) -> None:
        super().__init__()
        self.fold = Fold(DIFFERENCE_GAIN, FINE_GAIN)
        self.enter = convolution(8, 24)
        self.cues = convolution(CUES + 1, 24, 1)
        self.fine = convolution(24, 24)
        self.early = only_if(best, Grid(24), Gated(24, 32))
        self.down = convolution(24, 48, 2, stride=2)
        self.body = nn.Sequential(Residual(48), Residual(48, gap=2), Residual(48))
        self.deep = only_if(best, Gated(48, 48), Gated(48, 48))
        self.up = convolution(48, 96, 1)
        self.late = only_if(best, Gated(24, 32), Gated(24, 32))
        self.merge = convolution(24, 24)
        self.leave = silent(convolution(24, 8))

    def forward(self, linear: Tensor, cues: Tensor) -> Tensor:
        texture = self.fold(*bands(linear))
        strength = local_sizes(texture, slice(4))
        entered = self.enter(texture / spread(strength))
        cued = self.cues(channels_last(cues, strength.log() + 1))
        fine = entered + self.fine(
            (entered + functional.interpolate(cued, scale_factor=4.0)).relu_()
        )
        fine = self.early(fine)
        coarse = unfolded(self.up(self.deep(self.body(self.down(fine)))))
        features = self.merge(self.late(fine + coarse)).relu_() + coarse
        return linear + unfolded(detail(self.leave(features), strength, cues))
