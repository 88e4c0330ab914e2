"""Loads timm's ImageNet weights into the backbone and turns its first layer from RGB to YUV."""

from __future__ import annotations

from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from edge.ccn_yolo.geometry import LEVELS_PER_UNIT
from edge.ccn_yolo.network import Backbone
from training.detector import batchnorm

REPOSITORY = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
_IMAGENET_MEAN = torch.tensor([0.485, 0.456, 0.406]) * 255
_IMAGENET_DEVIATION = torch.tensor([0.229, 0.224, 0.225]) * 255
_RGB_FROM_YUV = torch.tensor([[1, 0, 1.402], [1, -0.344136, -0.714136], [1, 1.772, 0]])
_NORM_TENSORS = ("weight", "bias", "running_mean", "running_var")


def download() -> Path:
    return Path(hf_hub_download(REPOSITORY, "model.safetensors"))


def layer_names() -> list[tuple[str, str]]:
    """Every (convolution, norm) that timm's model could have, in the order they run."""
    names = [("conv_stem", "bn1")]
    for block in (f"blocks.{stage}.{index}" for stage in range(5) for index in range(6)):
        names.append((f"{block}.conv", f"{block}.bn1"))
        for part in ("dw_start", "pw_exp", "dw_mid", "pw_proj"):
            names.append((f"{block}.{part}.conv", f"{block}.{part}.bn"))
    return names


@torch.no_grad()
def load_backbone(backbone: Backbone, weights: Path) -> None:
    tensors = load_file(weights)
    names = [(conv, norm) for conv, norm in layer_names() if f"{conv}.weight" in tensors]
    for layer, (conv, norm) in zip(batchnorm.convolutions(backbone), names, strict=True):
        assert layer.bias is not None
        layer.weight.copy_(tensors[f"{conv}.weight"])
        layer.bias.zero_()
        batchnorm.absorb(layer, *(tensors[f"{norm}.{name}"] for name in _NORM_TENSORS))

    first = backbone.compressive
    assert first.bias is not None
    first.bias.add_(first.weight.sum((2, 3)) @ ((128 - _IMAGENET_MEAN) / _IMAGENET_DEVIATION))
    mix = _RGB_FROM_YUV * LEVELS_PER_UNIT / _IMAGENET_DEVIATION[:, None]
    first.weight.copy_(torch.einsum("orhw,ry->oyhw", first.weight, mix))
