"""CCN-YOLO as a torch module. Only training and the torch back end import this file.

The module holds plain convolutions and no normalisation, so its parameters are exactly the
tensors of the ONNX file. Training adds batch norm and folds it away again.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

NECK_WIDTH = 128


class Conv(nn.Conv2d):
    """A same-padded convolution, an optional slot for training's batch norm, and ReLU."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int = 1,
        stride: int = 1,
        *,
        depthwise: bool = False,
        relu: bool = True,
    ) -> None:
        groups = inputs if depthwise else 1
        super().__init__(inputs, outputs, kernel, stride, kernel // 2, groups=groups)
        self.norm: nn.Module = nn.Identity()
        self.relu = relu

    def forward(self, input: Tensor) -> Tensor:
        features: Tensor = self.norm(super().forward(input))
        return features.relu_() if self.relu else features


class Bottleneck(nn.Sequential):
    """MobileNetV4's inverted bottleneck. A kernel size of 0 leaves that depthwise layer out."""

    def __init__(
        self, inputs: int, outputs: int, first: int, middle: int, expand: int, stride: int = 1
    ) -> None:
        wide = inputs * expand
        layers = [Conv(inputs, inputs, first, depthwise=True, relu=False)] if first else []
        layers.append(Conv(inputs, wide))
        if middle:
            layers.append(Conv(wide, wide, middle, stride, depthwise=True))
        super().__init__(*layers, Conv(wide, outputs, relu=False))
        self.skip = stride == 1

    def forward(self, input: Tensor) -> Tensor:
        features: Tensor = super().forward(input)
        return features + input if self.skip else features


def _separable(kernel: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        Conv(NECK_WIDTH, NECK_WIDTH, kernel, stride, depthwise=True, relu=False),
        Conv(NECK_WIDTH, NECK_WIDTH),
    )


def _doubled(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0)


class Backbone(nn.Module):
    """MobileNetV4-Conv-Small, whose first layer is the paper's compressive layer."""

    def __init__(self) -> None:
        super().__init__()
        self.compressive = Conv(3, 32, 3, 2)
        self.stride8 = nn.Sequential(
            Conv(32, 32, 3, 2), Conv(32, 32), Conv(32, 96, 3, 2), Conv(96, 64)
        )
        self.stride16 = nn.Sequential(
            Bottleneck(64, 96, 5, 5, 3, stride=2),
            *(Bottleneck(96, 96, 0, 3, 2) for _ in range(4)),
            Bottleneck(96, 96, 3, 0, 4),
        )
        self.stride32 = nn.Sequential(
            Bottleneck(96, 128, 3, 3, 6, stride=2),
            Bottleneck(128, 128, 5, 5, 4),
            Bottleneck(128, 128, 0, 5, 4),
            Bottleneck(128, 128, 0, 5, 3),
            Bottleneck(128, 128, 0, 3, 4),
            Bottleneck(128, 128, 0, 3, 4),
            Conv(128, 960),
        )

    def forward(self, picture: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        fine = self.stride8(self.compressive(picture))
        middle = self.stride16(fine)
        return fine, middle, self.stride32(middle)


class Neck(nn.Module):
    """A feature pyramid: meaning flows down to the fine level, then position flows back up."""

    def __init__(self) -> None:
        super().__init__()
        self.laterals = nn.ModuleList(Conv(n, NECK_WIDTH, relu=False) for n in (64, 96, 960))
        self.context = nn.Sequential(_separable(5), _separable(5))
        self.to_middle = _separable(5)
        self.to_fine = _separable(3)
        self.from_fine = _separable(3, stride=2)
        self.from_middle = _separable(3, stride=2)
        self.towers = nn.ModuleList(
            [
                _separable(3),
                nn.Sequential(_separable(5), _separable(3)),
                nn.Sequential(_separable(5), _separable(3)),
            ]
        )

    def forward(self, levels: tuple[Tensor, Tensor, Tensor]) -> list[Tensor]:
        fine, middle, coarse = (
            lateral(x) for lateral, x in zip(self.laterals, levels, strict=True)
        )
        coarse = coarse + self.context(coarse)
        middle = middle + _doubled(coarse)
        middle = middle + self.to_middle(middle)
        fine = self.to_fine(fine + _doubled(middle))
        middle = middle + self.from_fine(fine)
        coarse = coarse + self.from_middle(middle)
        return [tower(x) for tower, x in zip(self.towers, (fine, middle, coarse), strict=True)]


def by_cell(head: nn.Module, levels: list[Tensor]) -> Tensor:
    """The `head`'s outputs as (N, cells, channels)."""
    return torch.cat([head(level).permute(0, 2, 3, 1).flatten(1, 2) for level in levels], dim=1)


class CcnYolo(nn.Module):
    """An anchor-free detector on three scales.

    Input: (N, 3, H, W) full-range Y, U and V as (value - 128) / 64; H and W divide by 32.
    Output: (N, cells, 4 + classes), cells in row order, level by level. The first four are
    the logs of the distances from a cell's centre to the left, top, right and bottom of its box,
    in strides; the rest are class logits.
    """

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.backbone = Backbone()
        self.neck = Neck()
        self.predict = nn.Conv2d(NECK_WIDTH, 4 + classes, 1)
        assert self.predict.bias is not None
        nn.init.normal_(self.predict.weight, std=0.01)
        nn.init.constant_(self.predict.bias[:4], 0.9)  # boxes start five cells wide
        nn.init.constant_(self.predict.bias[4:], -5.0)  # and nearly every cell is background

    def forward(self, picture: Tensor) -> Tensor:
        return by_cell(self.predict, self.neck(self.backbone(picture)))
