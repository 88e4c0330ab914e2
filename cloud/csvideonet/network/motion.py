"""The flow network, and warping along its flow."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from cloud.csvideonet.network.layers import (
    Gated,
    Residual,
    channels_last,
    convolution,
    only_if,
    silent,
)
from cloud.csvideonet.shapes import CUES, MOMENTUM


def _lucas_kanade_filters() -> tuple[Tensor, Tensor]:
    """Slope filters and matching blurs, (8, 1, 8, 8): x and y at four scales."""
    offsets = torch.arange(8.0) - 3.5
    slopes, blurs = [], []
    for sigma in (0.6, 1.0, 1.6, 2.6):
        bell = torch.softmax(-0.5 * (offsets / sigma) ** 2, 0)
        slope = bell * offsets / (bell * offsets**2).sum() * sigma
        slopes += [torch.outer(bell, slope), torch.outer(slope, bell)]
        blurs += [torch.outer(bell, bell)] * 2
    return torch.stack(slopes)[:, None], torch.stack(blurs)[:, None]


def warp(picture: Tensor, flow: Tensor, mode: str = "bilinear") -> Tensor:
    """Samples `picture` at each pixel plus `flow`: x and y in pixels, enlarged in that `mode`."""
    height, width = picture.shape[2:]
    dense = functional.interpolate(flow.contiguous(), (height, width), mode=mode)
    x = (dense[:, 0] + torch.arange(0.5, width, device=flow.device)) / (width / 2)
    y = (dense[:, 1] + torch.arange(0.5, height, device=flow.device)[:, None]) / (height / 2)
    return functional.grid_sample(picture, torch.stack([x, y], -1) - 1, "bicubic", "border", False)


class Motion(nn.Module):
    """Improves a flow field by one step.

    `guess` is a picture warped along the flow so far. `residual` is what the measurements add to it
    and `rival` what another estimate of the frame adds. Multiplying each by the guess's slopes
    gives the terms of Lucas and Kanade's method, which plain convolutions are slow to discover.
    """

    def __init__(self, best: bool) -> None:
        super().__init__()
        self.best = best
        slopes, blurs = _lucas_kanade_filters()
        self.filters = nn.Conv2d(3, 24, 8, 2, 3, groups=3, bias=False)
        self.filters.weight.data = torch.cat([slopes, blurs, blurs])
        self.enter = convolution(40 + 2 + MOMENTUM + CUES, 32, 1)
        self.look = only_if(
            best, convolution(3, 32, 8, stride=4), nn.ReLU(), silent(convolution(32, 32, 1))
        )
        self.body = Residual(32, gap=2)
        self.deep = only_if(best, Gated(32, 48), Gated(32, 48, gap=3), Gated(32, 48))
        self.leave = convolution(32, 2 + MOMENTUM)
        self.leave.weight.data[:2] = 0
        nn.init.zeros_(self.leave.bias)  # type: ignore[arg-type]

    def forward(
        self,
        guess: Tensor,
        residual: Tensor,
        rival: Tensor,
        flow: Tensor,
        momentum: Tensor,
        cues: Tensor,
    ) -> tuple[Tensor, Tensor]:
        halved = [functional.avg_pool2d(each.detach(), 2) for each in (guess, residual, rival)]
        # One by one, as ONNX Runtime has no fast kernel for these groups.
        slopes, *changes = (
            functional.conv2d(
                plane, self.filters.weight[8 * index : 8 * index + 8], None, 2, 3
            ).float()
            for index, plane in enumerate(halved)
        )
        squares = [each * each for each in (slopes, *changes)]
        products = torch.cat([*squares, *(each * slopes for each in changes)], 1)
        pooled = functional.avg_pool2d(products, 4, 2, 1)
        energy = pooled[:, :24] + 2e-4
        shifts = pooled[:, 24:] / (energy[:, 8:] + torch.cat([energy[:, :8]] * 2, 1))
        inputs = [shifts * 4, energy.log() * 0.25 + 1.25, flow * 0.2, momentum, cues]
        features = self.enter(channels_last(*inputs))
        if self.best:  # how things look shows where one motion ends and another begins
            features = features + self.look(channels_last(halved[0], halved[1] * 4, halved[2] * 4))
        output = self.leave(self.deep(self.body(features)))
        return flow + output[:, :2], output[:, 2:].tanh()
