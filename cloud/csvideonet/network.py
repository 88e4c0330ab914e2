"""CSVideoNet as three torch modules. Only training and the torch back end import this file.

Pictures are (N, 1, H, W) luma as (value - 128) / 64, with H and W divisible by 16. Cues, flow and
momentum are at one eighth of that size, the LSTM's memory at one quarter. Warping and projection
onto the measurements happen between the modules, so they serve every sensing operator.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from cloud.csvideonet.shapes import BLEND_CUE, CUES, MEMORY, MOMENTUM, STEP_CUE

DIFFERENCE_GAIN = 4.0  # brings residuals to about the size of pictures


def _conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, gap: int = 1) -> nn.Conv2d:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, gap * (kernel - stride) // 2, dilation=gap)
    nn.init.kaiming_uniform_(conv.weight, a=1)
    return conv


def _silent(conv: nn.Conv2d) -> nn.Conv2d:
    """Starts a layer at zero, so that training starts from the linear decoder."""
    for parameter in conv.parameters():
        nn.init.zeros_(parameter)
    return conv


def _doubled(planes: Tensor) -> Tensor:
    return functional.interpolate(planes, scale_factor=2.0)


def _channels_last(*planes: Tensor) -> Tensor:
    return torch.cat(planes, 1).contiguous(memory_format=torch.channels_last)


def _folded(*pictures: Tensor) -> Tensor:
    """Each 2x2 square of pixels as channels: convolutions then run at half resolution."""
    return _channels_last(*(functional.pixel_unshuffle(picture, 2) for picture in pictures))


def _blurred(planes: Tensor) -> Tensor:
    return functional.avg_pool2d(planes, 3, 1, 1, count_include_pad=False)


def _texture(picture: Tensor) -> Tensor:
    """The picture, folded, with its spectrum flattened: coarse detail, then fine.

    Brightness is far stronger than detail, and layers that must first undo that learn slowly.
    """
    picture = picture.detach()
    fine = picture - _blurred(picture)
    folded = _folded(picture, (fine - 0.8 * _blurred(fine)) * 40)
    coarse = (folded[:, :4] - _blurred(folded[:, :4].mean(1, True))) * DIFFERENCE_GAIN
    return torch.cat([coarse, folded[:, 4:]], 1)


def _strength(folded: Tensor) -> Tensor:
    """The local size of the values, for each cue cell. Never zero."""
    return _blurred(functional.avg_pool2d(folded.detach().abs().mean(1, True), 4)) + 0.12


def _spread(cells: Tensor) -> Tensor:
    return functional.interpolate(cells, scale_factor=4.0, mode="bilinear")


def _detail(heads: Tensor, strength: Tensor, cues: Tensor) -> Tensor:
    """A correction from one of two heads: in steps where the step matters, else in `strength`.

    Projection discards what the second head says about exact measurements, so it may say anything
    there. A shared head would carry that into adaptive streams, where it is kept.
    """
    step = cues[:, STEP_CUE : STEP_CUE + 1] ** 2
    scales = _spread(torch.cat([step / 8, strength * (step == 0) / 4], 1).contiguous())
    return functional.pixel_shuffle(heads[:, :4] * scales[:, :1] + heads[:, 4:] * scales[:, 1:], 2)


class Residual(nn.Module):
    def __init__(self, width: int, gap: int = 1) -> None:
        super().__init__()
        self.first = _conv(width, width, gap=gap)
        self.second = _conv(width, width)
        self.second.weight.data *= 0.3

    def forward(self, features: Tensor) -> Tensor:
        change: Tensor = self.second(self.first(features).relu_())
        return features + change


class KeyCnn(nn.Module):
    """The deep CNN: restores a key frame from its own measurements alone."""

    def __init__(self) -> None:
        super().__init__()
        self.enter = _conv(8, 24)
        self.cues = _conv(CUES + 1, 24, 1)
        self.fine = _conv(24, 24)
        self.down = _conv(24, 48, 2, stride=2)
        self.body = nn.Sequential(Residual(48), Residual(48, gap=2), Residual(48))
        self.up = _conv(48, 96, 1)
        self.merge = _conv(24, 24)
        self.leave = _silent(_conv(24, 8))

    def forward(self, linear: Tensor, cues: Tensor) -> Tensor:
        texture = _texture(linear)
        strength = _strength(texture[:, :4])
        entered = self.enter(texture / _spread(strength))
        cued = self.cues(_channels_last(cues, strength.log() + 1))
        fine = entered + self.fine(
            (entered + functional.interpolate(cued, scale_factor=4.0)).relu_()
        )
        coarse = functional.pixel_shuffle(self.up(self.body(self.down(fine))), 2)
        return linear + _detail(
            self.leave(self.merge(fine + coarse).relu_() + coarse), strength, cues
        )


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


def warp(picture: Tensor, flow: Tensor) -> Tensor:
    """Samples `picture` at each pixel plus `flow`, which is x and y in pixels."""
    height, width = picture.shape[2:]
    dense = functional.interpolate(flow.contiguous(), scale_factor=8.0, mode="bilinear")
    x = (dense[:, 0] + torch.arange(0.5, width, device=flow.device)) / (width / 2)
    y = (dense[:, 1] + torch.arange(0.5, height, device=flow.device)[:, None]) / (height / 2)
    return functional.grid_sample(picture, torch.stack([x, y], -1) - 1, "bicubic", "border", False)


class Motion(nn.Module):
    """Improves a flow field by one step.

    `guess` is a picture warped along the flow so far. `residual` is what the measurements add to it
    and `rival` what another estimate of the frame adds. Multiplying each by the guess's slopes
    gives the terms of Lucas and Kanade's method, which plain convolutions are slow to discover.
    """

    def __init__(self) -> None:
        super().__init__()
        slopes, blurs = _lucas_kanade_filters()
        self.filters = nn.Conv2d(3, 24, 8, 2, 3, groups=3, bias=False)
        self.filters.weight.data = torch.cat([slopes, blurs, blurs])
        self.enter = _conv(40 + 2 + MOMENTUM + CUES, 32, 1)
        self.body = nn.Sequential(Residual(32, gap=2))
        self.leave = _conv(32, 2 + MOMENTUM)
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
        halved = functional.avg_pool2d(torch.cat([guess, residual, rival], 1).detach(), 2)
        filtered = self.filters(halved).float()
        slopes, changes = filtered[:, :8], filtered[:, 8:]
        products = torch.cat([filtered * filtered, changes * torch.cat([slopes, slopes], 1)], 1)
        pooled = functional.avg_pool2d(products, 4, 2, 1)
        energy = pooled[:, :24] + 2e-4
        shifts = pooled[:, 24:] / (energy[:, 8:] + torch.cat([energy[:, :8]] * 2, 1))
        inputs = [shifts * 4, energy.log() * 0.25 + 1.25, flow * 0.2, momentum, cues]
        features = self.enter(_channels_last(*inputs))
        output = self.leave(self.body(features))
        return flow + output[:, :2], output[:, 2:].tanh()


class Synthesis(nn.Module):
    """The light CNN that non-key frames share, around the convolutional LSTM.

    It weighs two estimates of the frame, `past` and `rival`, by what the measurements had to add
    to each, and restores detail. The LSTM's input and forget gates are coupled, which bounds its
    cell over runs of any length.
    """

    def __init__(self) -> None:
        super().__init__()
        self.enter = _conv(16, 16)
        self.cues = _conv(CUES + 2, 32, 1)
        self.down = _conv(16, 32, 2, stride=2)
        self.before = Residual(32)
        self.gates = _conv(32 + MEMORY // 2, 3 * MEMORY // 2, 1)
        self.after = _conv(32 + MEMORY // 2, 32)
        self.up = _conv(32, 64, 1)
        self.merge = _conv(16, 16)
        self.leave = _silent(_conv(16, 8))
        self.weigh = _silent(_conv(16, 3, 1))

    def forward(
        self,
        past: Tensor,
        past_residual: Tensor,
        rival: Tensor,
        rival_residual: Tensor,
        memory: Tensor,
        cues: Tensor,
    ) -> tuple[Tensor, Tensor]:
        differences = torch.cat([rival - past, past_residual, rival_residual], 1)
        texture, changes = _texture(past), _folded(differences * DIFFERENCE_GAIN)
        texture = texture[:, :4] + texture[:, 4:] / 2
        strength, unrest = _strength(texture), _strength(changes)
        fine = self.enter(_channels_last(texture / _spread(strength), changes / _spread(unrest)))
        cued = self.cues(_channels_last(cues, strength.log() + 1, unrest.log() + 1))
        coarse = self.before(self.down(fine.relu()) + _doubled(cued))

        hidden, cell = memory[:, : MEMORY // 2], memory[:, MEMORY // 2 :]
        forget, candidate, reveal = self.gates(torch.cat([coarse, hidden], 1)).split(MEMORY // 2, 1)
        candidate = candidate.tanh()
        cell = candidate + forget.sigmoid() * (cell - candidate)
        hidden = reveal.sigmoid() * cell

        context = self.up(self.after(torch.cat([coarse, hidden], 1)).relu_() + coarse)
        context = functional.pixel_shuffle(context, 2)
        features = self.merge(fine + context).relu_() + context
        weights = _doubled(self.weigh(features).contiguous())
        blend = functional.interpolate(
            cues[:, BLEND_CUE : BLEND_CUE + 1].contiguous(), scale_factor=8.0
        )
        mixed = past + blend * differences[:, :1] + (weights * differences).sum(1, keepdim=True)
        return mixed + _detail(self.leave(features), strength, cues), torch.cat([hidden, cell], 1)


class CsVideoNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.key = KeyCnn()
        self.motion = Motion()
        self.synthesis = Synthesis()
