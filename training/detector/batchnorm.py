"""Adds batch norm to plain convolutions for training, and folds it away afterwards."""

from __future__ import annotations

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from edge.ccn_yolo.network import Conv


def convolutions(*modules: nn.Module) -> list[Conv]:
    return [layer for module in modules for layer in module.modules() if isinstance(layer, Conv)]


@torch.no_grad()
def absorb(conv: nn.Conv2d, gain: Tensor, shift: Tensor, mean: Tensor, variance: Tensor) -> None:
    """Makes `conv` compute what it did when followed by a batch norm with these statistics."""
    assert conv.bias is not None
    scale = gain / (variance + 1e-5).sqrt()
    conv.weight.mul_(scale.view(-1, 1, 1, 1))
    conv.bias.copy_((conv.bias - mean) * scale + shift)


def fold(model: nn.Module) -> None:
    for conv in convolutions(model):
        if isinstance(norm := conv.norm, nn.BatchNorm2d):
            assert norm.running_mean is not None and norm.running_var is not None
            absorb(conv, norm.weight, norm.bias, norm.running_mean, norm.running_var)
            conv.norm = nn.Identity()


def attach(conv: Conv) -> nn.BatchNorm2d:
    assert conv.bias is not None
    conv.bias.requires_grad_(False)  # the norm's shift takes its place
    conv.norm = nn.BatchNorm2d(conv.out_channels, momentum=0.03).to(conv.weight.device)
    return conv.norm


@torch.no_grad()
def attach_to_trained(model: nn.Module, layers: Iterable[Conv], pictures: Tensor) -> None:
    """Attaches norms that leave the model's output on `pictures` as it was.

    Each kernel is also scaled to unit length, so that one learning rate suits them all.
    """
    moments: dict[Conv, tuple[Tensor, Tensor]] = {}
    hooks = [
        conv.norm.register_forward_hook(
            lambda _, __, out, conv=conv: moments.update({conv: torch.var_mean(out, (0, 2, 3))})
        )
        for conv in layers
    ]
    model(pictures)
    for hook in hooks:
        hook.remove()
    for conv, (variance, mean) in moments.items():
        assert conv.bias is not None
        length = conv.weight.flatten(1).norm(dim=1).clamp(min=1e-6)
        norm = attach(conv)
        conv.weight.div_(length.view(-1, 1, 1, 1))
        conv.bias.sub_(mean).div_(length)
        assert norm.running_var is not None
        norm.running_var.copy_(variance / length**2)
        norm.weight.copy_((norm.running_var + norm.eps).sqrt() * length)
        norm.bias.copy_(mean)
