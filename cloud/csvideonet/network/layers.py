"""The pieces that CSVideoNet's modules share."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from cloud.csvideonet.shapes import STEP_CUE

DIFFERENCE_GAIN = 4.0  # brings residuals to about the size of pictures
FINE_GAIN = 40.0


def convolution(
    inputs: int, outputs: int, kernel: int = 3, stride: int = 1, gap: int = 1, bias: bool = True
) -> nn.Conv2d:
    padding = gap * (kernel - stride) // 2
    conv = nn.Conv2d(inputs, outputs, kernel, stride, padding, dilation=gap, bias=bias)
    nn.init.kaiming_uniform_(conv.weight, a=1)
    return conv


def silent(conv: nn.Conv2d) -> nn.Conv2d:
    """Starts a layer at zero, so that training starts from the linear decoder."""
    for parameter in conv.parameters():
        nn.init.zeros_(parameter)
    return conv


def doubled(planes: Tensor) -> Tensor:
    return functional.interpolate(planes, scale_factor=2.0)


def channels_last(*planes: Tensor) -> Tensor:
    return torch.cat(planes, 1).contiguous(memory_format=torch.channels_last)


class Fold(nn.Module):
    """Each 2x2 square of pixels as channels: convolutions then run at half resolution.

    It is `pixel_unshuffle` times each plane's gain. ONNX Runtime convolves five times faster.
    """

    weight: Tensor

    def __init__(self, *gains: float) -> None:
        super().__init__()
        weight = torch.tensor(gains).repeat_interleave(4).diag().reshape(-1, len(gains), 2, 2)
        self.register_buffer("weight", weight, persistent=False)

    def forward(self, *pictures: Tensor) -> Tensor:
        return functional.conv2d(channels_last(*pictures), self.weight, stride=2)


def unfolded(folded: Tensor) -> Tensor:
    """`pixel_shuffle` by 2. Exported, it moves one axis at a time, which is three times faster."""
    if not torch.onnx.is_in_onnx_export():
        return functional.pixel_shuffle(folded, 2)
    channels, height, width = int(folded.shape[1]) // 4, *folded.shape[2:]
    rows = folded.reshape(-1, 2, height * width).transpose(1, 2).reshape(-1, 2, height, 2 * width)
    return rows.transpose(1, 2).reshape(-1, channels, 2 * height, 2 * width)


def blurred(planes: Tensor) -> Tensor:
    return functional.avg_pool2d(planes, 3, 1, 1, count_include_pad=False)


def bands(picture: Tensor) -> tuple[Tensor, Tensor]:
    """Coarse detail and fine, which with their gains flatten the picture's spectrum.

    Brightness is far stronger than detail, and layers that must first undo that learn slowly.
    """
    picture = picture.detach()
    fine = picture - blurred(picture)
    return picture - doubled(blurred(functional.avg_pool2d(picture, 2))), fine - 0.8 * blurred(fine)


def local_sizes(folded: Tensor, *groups: slice) -> Tensor:
    """The local size of the values in each group of channels, for each cue cell. Never zero."""
    sizes = functional.avg_pool2d(folded.detach().abs(), 4)
    return blurred(torch.cat([sizes[:, group].mean(1, True) for group in groups], 1)) + 0.12


def spread(cells: Tensor) -> Tensor:
    return functional.interpolate(cells, scale_factor=4.0, mode="bilinear")


def detail(heads: Tensor, strength: Tensor, cues: Tensor) -> Tensor:
    """A folded correction from one of two heads: in steps if the step matters, else in `strength`.

    Projection discards what the second head says about exact measurements, so it may say anything
    there. A shared head would carry that into adaptive streams, where it is kept.
    """
    step = cues[:, STEP_CUE : STEP_CUE + 1] ** 2
    scales = spread(torch.cat([step / 8, strength * (step == 0) / 4], 1).contiguous())
    return heads[:, :4] * scales[:, :1] + heads[:, 4:] * scales[:, 1:]


class Residual(nn.Module):
    def __init__(self, width: int, gap: int = 1) -> None:
        super().__init__()
        self.first = convolution(width, width, gap=gap)
        self.second = convolution(width, width)
        self.second.weight.data *= 0.3

    def forward(self, features: Tensor) -> Tensor:
        change: Tensor = self.second(self.first(features).relu_())
        return features + change


class Gated(nn.Module):
    """A residual block that multiplies features, as matching two pictures needs. Starts at zero."""

    def __init__(self, width: int, inner: int, gap: int = 1) -> None:
        super().__init__()
        self.first = convolution(width, inner, gap=gap)
        self.gate = convolution(width, inner, 1)
        self.second = silent(convolution(inner, width))

    def forward(self, features: Tensor) -> Tensor:
        change: Tensor = self.second(self.first(features) * self.gate(features).sigmoid())
        return features + change


class Grid(nn.Module):
    """Mixes half-resolution features within each 8x8 square of pixels. Starts at zero.

    Most sources were compressed in such squares before, and their traces lie on that grid.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gather = convolution(width, 4 * width, 4, stride=4)
        self.scatter = silent(convolution(4 * width, 16 * width, 1))

    def forward(self, features: Tensor) -> Tensor:
        return features + functional.pixel_shuffle(self.scatter(self.gather(features).relu_()), 4)


def only_if(best: bool, *layers: nn.Module) -> nn.Module:
    """Layers that the live size goes without."""
    return nn.Sequential(*layers) if best else nn.Identity()
