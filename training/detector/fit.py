"""The detector's training loop."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from edge.ccn_yolo.geometry import cells
from edge.ccn_yolo.network import CcnYolo
from sparsecam.voc import Example
from training.detector import batchnorm, compressive
from training.detector.augment import Batches
from training.detector.loss import detection_loss
from training.optimizer import Optimizer
from training.run import Run, best_device

BATCH = 16
STAGE_ONE_SHARE = 0.04


def _canvas_and_mosaic(progress: float) -> tuple[tuple[int, int], float]:
    """Small pictures teach most per second; the end of the run sees them as they are in use."""
    if progress < 0.4:
        return (224, 288), 0.2
    if progress < 0.75:
        return (256, 352), 0.3
    return (320, 384), 0.3 if progress < 0.92 else 0.1


def _prepare(model: CcnYolo, pictures: Tensor, *, fresh: bool) -> None:
    late = batchnorm.convolutions(model.backbone.stride16, model.backbone.stride32)
    neck = batchnorm.convolutions(model.neck)
    if not fresh:
        batchnorm.attach_to_trained(model, late + neck, pictures)
        return
    compressive.make_room(model.backbone, pictures)
    batchnorm.attach_to_trained(model, late, pictures)
    for conv in neck:
        batchnorm.attach(conv)
    assert model.predict.bias is not None
    nn.init.normal_(model.predict.weight, std=0.01)
    nn.init.constant_(model.predict.bias[:4], 0.9)  # boxes start five cells wide
    nn.init.constant_(model.predict.bias[4:], -5.0)  # and nearly every cell is background


def fit(
    model: CcnYolo, examples: Sequence[Example], folder: Path, minutes: float, *, fresh: bool
) -> CcnYolo:
    """Trains `model` and returns the running average of its weights, on the CPU, ready to export.

    A `fresh` model has only its backbone trained, and goes through both stages. Any other already
    has its sensing kernels, and goes through the second.
    """
    device = best_device()
    _prepare(model, Batches(examples, seed=0).draw(48, (224, 288), mosaic=0)[0], fresh=fresh)
    model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    backbone = model.backbone
    early = nn.ModuleList([backbone.compressive, backbone.stride8])
    optimizer = Optimizer(
        {
            3e-4: backbone.stride8.parameters(),
            1e-3: backbone.compressive.parameters(),
            6e-4: [*backbone.stride16.parameters(), *backbone.stride32.parameters()],
            3e-3: [*model.neck.parameters(), *model.predict.parameters()],
        },
        decay=0.05,
        hold=0.3,
    )
    kernels = compressive.SensingKernels(backbone.compressive).to(device)
    average = AveragedModel(model, multi_avg_fn=get_ema_multi_avg_fn(0.99), use_buffers=True)
    parts = {"model": model, "average": average, "optimizer": optimizer, "kernels": kernels}
    run = Run(folder, minutes, parts)
    batches = Batches(examples, seed=run.step)

    for progress in run.steps():
        stage_one = fresh and progress < STAGE_ONE_SHARE
        # On a CPU the high-resolution layers are slow to train and have least to learn.
        early.requires_grad_(stage_one or device.type != "cpu")
        size, mosaic = _canvas_and_mosaic(progress)
        pictures, objects = batches.draw(BATCH, size, mosaic)
        grid = torch.from_numpy(cells(*size)).to(device)
        class_loss, box_loss = detection_loss(model(pictures.to(device)), objects.to(device), grid)
        loss = class_loss + box_loss
        if stage_one:
            coherence = kernels.coherence()
            loss = loss + compressive.COHERENCE_WEIGHT * coherence.sum()
            run.note(**{f"coherence_{k}": value for k, value in enumerate(coherence.tolist())})
        optimizer.descend(loss, run.step, progress, max_norm=10.0)
        if stage_one:
            kernels.constrain_and_watch()
        else:
            kernels.freeze()
        average.update_parameters(model)
        run.note(class_loss=class_loss.item(), box_loss=box_loss.item())

    trained = average.module
    assert isinstance(trained, CcnYolo)
    compressive_layer = trained.backbone.compressive
    compressive_layer.weight.data[: compressive.SENSING_KERNELS] = kernels.best
    batchnorm.fold(trained)
    return trained.cpu().eval()
