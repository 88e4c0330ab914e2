"""The detector's training loop."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from edge.ccn_yolo.foreign import ForeignModel
from edge.ccn_yolo.geometry import cells
from edge.ccn_yolo.network import CcnYolo, by_cell
from training.detector import batchnorm, compressive
from training.detector.augment import Batches
from training.detector.loss import detection_loss
from training.detector.teacher import Imitation
from training.optimizer import Optimizer
from training.run import Budget, Run, best_device

BATCH = 16
IMITATION_WEIGHT = 1.5
STAGE_ONE_STEPS = 200  # coherence has settled by then
STAGE_ONE_MAX_SHARE = 0.3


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
    batchnorm.attach_to_trained(model, late, pictures)
    for conv in neck:
        batchnorm.attach(conv)


def fit(
    model: CcnYolo,
    seeded_batches: Callable[[int], Batches],
    folder: Path,
    budget: Budget,
    teacher: ForeignModel | None,
    *,
    fresh: bool,
    sensing: bool,
) -> CcnYolo:
    """Trains `model` and returns the running average of its weights, on the CPU, ready to export.

    A `fresh` model has only its backbone trained, and goes through both stages. Any other already
    has its sensing kernels, and goes through the second. Without `sensing` the first layer is an
    ordinary one, and all else is the same.
    """
    device = best_device()
    sample = seeded_batches(0).draw(48, (224, 288), mosaic=0).pictures
    if fresh and sensing:
        with torch.random.fork_rng():
            compressive.make_room(model.backbone, sample)
    _prepare(model, sample, fresh=fresh)
    model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    backbone = model.backbone
    early = nn.ModuleList([backbone.compressive, backbone.stride8])
    imitation = Imitation(teacher).to(device) if teacher else None
    heads = nn.ModuleList([model.predict, imitation] if imitation else [model.predict])
    optimizer = Optimizer(
        [
            (3e-4, backbone.stride8.parameters()),
            (1e-3, backbone.compressive.parameters()),
            (6e-4, [*backbone.stride16.parameters(), *backbone.stride32.parameters()]),
            (3e-3, [*model.neck.parameters(), *heads.parameters()]),
        ],
        decay=0.05,
        hold=0.3,
    )
    kernels = compressive.SensingKernels(backbone.compressive).to(device)
    average = AveragedModel(model, multi_avg_fn=get_ema_multi_avg_fn(0.99), use_buffers=True)
    parts = {"model": model, "average": average, "optimizer": optimizer, "kernels": kernels}
    run = Run(folder, budget, parts | {"heads": heads})
    batches = seeded_batches(run.step)

    for progress in run.steps():
        stage_one = fresh and run.step < STAGE_ONE_STEPS and progress < STAGE_ONE_MAX_SHARE
        # On a CPU the high-resolution layers are slow to train and have least to learn.
        early.requires_grad_(stage_one or device.type != "cpu")
        size, mosaic = _canvas_and_mosaic(progress)
        pictures, objects, canvases = batches.draw(BATCH, size, mosaic)
        grid = torch.from_numpy(cells(*size)).to(device)
        levels = model.neck(backbone(pictures.to(device)))
        output = by_cell(model.predict, levels)
        class_loss, box_loss = detection_loss(output, objects.to(device), grid)
        loss = class_loss + box_loss
        if imitation:
            imitation_loss = imitation(levels, canvases)
            loss = loss + IMITATION_WEIGHT * imitation_loss
            run.note(imitation_loss=imitation_loss.item())
        if stage_one and sensing:
            loss = loss + compressive.COHERENCE_WEIGHT * kernels.coherence().sum()
        optimizer.descend(loss, run.step, progress, max_norm=10.0)
        if stage_one and sensing:
            kernels.constrain_and_watch()
            kernels.log(folder, run.step)
        elif sensing:
            kernels.freeze()
        average.update_parameters(model)
        run.note(class_loss=class_loss.item(), box_loss=box_loss.item())

    if imitation:
        imitation.close()
    trained = average.module
    assert isinstance(trained, CcnYolo)
    if sensing:
        trained.backbone.compressive.weight.data[: compressive.SENSING_KERNELS] = kernels.best
    batchnorm.fold(trained)
    return trained.cpu().eval()
