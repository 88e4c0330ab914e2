"""`train decoder --preset paper`: the key CNN first, then the whole model, by Adam on the MSE."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cloud.csvideonet.model import part_path
from cloud.csvideonet.paper.network import BlockCnn, PaperNet
from cloud.csvideonet.paper.shapes import BLOCK, COUNTS, FEATURES, MEMORY, SLOTS, slot, slotted
from cloud.csvideonet.paper.track import CNN_ALONE
from cloud.csvideonet.shapes import LEVELS_PER_UNIT
from protocol.codec.layout import MAX_FIXED_GROUP
from protocol.sensing import baseline
from training.decoder.footage import Footage
from training.export import export_onnx
from training.optimizer import schedule
from training.run import Budget, Run, best_device

PRETRAINING_SHARE = 0.25
BATCH = 20
RATE = 2e-3
_OPERATOR = baseline("bernoulli", BLOCK)
_SIGNATURES = {
    "paper_key": ({"slots": (1, SLOTS, 1, 1)}, ["features", "picture"]),
    "paper_other": ({"slots": (1, SLOTS, 1, 1)}, ["features"]),
    "paper_lstm": (
        {"features": (1, FEATURES, BLOCK, BLOCK), "memory": (1, MEMORY, BLOCK, BLOCK)},
        ["picture", "next_memory"],
    ),
}


@torch.no_grad()
def _start_as_linear_decoder(model: PaperNet) -> None:
    """A head start that the paper does without, as it trains for far longer.

    The dense layers start as the linear decoder. Two channels carry its picture through the ReLUs.
    """
    signs = torch.tensor([1.0, -1.0])
    cnn: BlockCnn
    for cnn in (model.paper_key, model.paper_other):
        for count in COUNTS:
            blocks = _OPERATOR.at(count).estimate(np.eye(count, dtype=np.float32))
            cnn.dense.weight[:, slot(count), 0, 0] = torch.from_numpy(blocks).flatten(1).T
        for index, layer in enumerate(cnn.layers):
            weight, bias = layer.parameters()
            weight[:2], bias[:2] = 0, 0
            weight[:2, :2, 1, 1] = torch.eye(2) if index else signs[:, None]
    weight, bias = model.paper_key.leave.parameters()
    weight[:], bias[:] = 0, 0
    weight[0, :2, 1, 1] = signs


def _export(model: PaperNet, folder: Path, parts: list[str]) -> None:
    for part in parts:
        export_onnx(model.get_submodule(part), *_SIGNATURES[part], part_path(folder, part))


def train_paper_model(footage: Footage, folder: Path, budget: Budget) -> None:
    device = best_device()
    torch.manual_seed(0)
    model = PaperNet()
    _start_as_linear_decoder(model)
    model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    dense = [p for name, p in model.named_parameters() if ".dense." in name]
    rest = [p for name, p in model.named_parameters() if ".dense." not in name]
    optimizer = torch.optim.Adam([{"params": rest}, {"params": dense}])
    run = Run(folder, budget, {"model": model, "optimizer": optimizer})
    rng = np.random.default_rng(run.step)

    def sensed(blocks: Tensor, count: int) -> Tensor:
        measurements = _OPERATOR.at(count).sense(blocks.numpy() * np.float32(LEVELS_PER_UNIT))
        return torch.from_numpy(slotted(measurements)).to(device)

    def restored_groups(truth: Tensor) -> Tensor:
        count = int(rng.choice(COUNTS[1:]))
        others = model.paper_other(sensed(truth[1:], count)).split(BATCH)
        memory, pictures = torch.zeros(BATCH, MEMORY, BLOCK, BLOCK, device=device), []
        for features in (model.paper_key(sensed(truth[0], COUNTS[0]))[0], *others):
            picture, memory = model.paper_lstm(features, memory)
            pictures.append(picture)
        return torch.stack(pictures)

    for progress in run.steps():
        pretraining = progress < PRETRAINING_SHARE
        if not pretraining and not (folder / CNN_ALONE).exists():
            _export(model.cpu(), folder / CNN_ALONE, ["paper_key"])
            model.to(device)
        frames = 1 if pretraining else MAX_FIXED_GROUP
        clips = [footage.clip(rng, frames, BLOCK, synthetic=0.15) for _ in range(BATCH)]
        truth = (torch.from_numpy(np.stack(clips, 1)[:, :, None]) - 128.0) / LEVELS_PER_UNIT
        if pretraining:
            # Half of it is on the other frames' counts, so that it can also serve alone.
            count = COUNTS[0] if run.step % 2 else int(rng.choice(COUNTS[1:]))
            pictures, share = model.paper_key(sensed(truth, count))[1][None], progress
            share /= PRETRAINING_SHARE
        else:
            pictures = restored_groups(truth)
            share = (progress - PRETRAINING_SHARE) / (1 - PRETRAINING_SHARE)
        loss = functional.mse_loss(pictures, truth.to(device))
        for group, peak in zip(optimizer.param_groups, (RATE, RATE / 20), strict=True):
            group["lr"] = peak * schedule(run.step, share, hold=0.5)
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(model.parameters(), 0.5)
        optimizer.step()
        run.note(**{"key_mse" if pretraining else "mse": loss.item() * LEVELS_PER_UNIT**2})
    _export(model.cpu(), folder, list(_SIGNATURES))
