"""Trains the refiner on blocks of streams that it has itself restored up to there.

So it meets its own errors, over long runs, with no gradient through time.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from cloud.csvideonet.network import Refiner
from cloud.csvideonet.refining import CORRECTION_GAIN, Inputs, Refinement, squares
from cloud.csvideonet.warping import Floats
from edge.encoder import FOCUS_SHARE
from protocol.codec.layout import Layout, Schedule
from protocol.codec.sampler import Aim, Sampler
from protocol.codec.update import MeasuredPlane
from protocol.pictures import Picture, PictureFormat, Plane
from protocol.sensing.operators import Operator
from training.decoder.episodes import varied_clip
from training.decoder.fit import ERROR_FLOOR
from training.decoder.footage import Footage
from training.optimizer import Optimizer
from training.run import Budget, Run, best_device

SIDE = 192
REMEMBERED_BLOCKS = 30_000
BLOCKS_A_FRAME = 12
USES_OF_A_BLOCK = 8  # on average; making one costs more than learning from it

# The three inputs, the right output, and the weight of its error.
Lesson = tuple[Floats, Floats, Floats, Floats, Floats]


def _stream(
    footage: Footage, learned: Operator, rng: np.random.Generator
) -> Iterator[tuple[Plane, MeasuredPlane]]:
    clip = varied_clip(footage, rng, rng.choice([6, 11, 20, 50]), SIDE, synthetic=0.2, even=True)
    form = PictureFormat(clip.shape[2], clip.shape[1], gray=True)
    sampler = Sampler(Layout(form, learned, Schedule.by_change(learned)))
    aim = Aim(max(1, 16 * 2 ** rng.normal(0, rng.choice([0.4, 0.4, 1.5]))))
    if rng.random() < 0.3:
        box = np.sort(rng.uniform(0, SIDE, (2, 2)), 0).reshape(1, 4).astype("f")
        aim = Aim(aim.step, FOCUS_SHARE, box)
    unrest = rng.choice([0, 0, 0, 0.3])  # as under --bitrate
    for index, luma in enumerate(clip):
        aimed = replace(aim, step=aim.step * 2 ** rng.normal(0, unrest))
        update = sampler.sample(Picture(form, (luma,)), aimed, key=index == 0)
        yield luma, sampler.state.planes(update)[0]


def _lessons(model: Refiner, footage: Footage, learned: Operator, seed: int) -> Iterator[Lesson]:
    """Single blocks, for ever."""
    rng, device = np.random.default_rng(seed), model.spectra.device
    asked: list[tuple[Floats, Floats, Floats, NDArray[np.int64]]] = []

    @torch.no_grad()
    def refine(inputs: Inputs, blocks: NDArray[np.int64]) -> Floats:
        asked.extend(zip(*inputs, blocks, strict=True))
        return np.asarray(model(*(torch.as_tensor(x, device=device) for x in inputs)).cpu())

    while True:
        refinement = Refinement(refine, at_once=SIDE)
        for index, (luma, plane) in enumerate(_stream(footage, learned, rng)):
            (refinement.advance if index else refinement.start)(plane)
            errors = luma.astype(np.float32) - refinement.pixels
            frame_error = np.square(errors).mean() + ERROR_FLOOR  # as the slope of its logarithm
            for choice in rng.permutation(len(asked))[:BLOCKS_A_FRAME]:
                window, history, cues, block = asked[choice]
                unit = plane.steps[block] / CORRECTION_GAIN
                right = squares(errors)[divmod(block, luma.shape[1] // history.shape[-1])] / unit
                yield window, history, cues, right[None], np.full((1, 1, 1), unit**2 / frame_error)
            asked.clear()


class _Memory:
    """The latest lessons."""

    def __init__(self, lessons: Iterator[Lesson]) -> None:
        self._lessons, self._count = lessons, 0
        self._columns = [np.empty((REMEMBERED_BLOCKS, *x.shape), np.float32) for x in next(lessons)]

    def draw(self, batch: int, rng: np.random.Generator, device: torch.device) -> list[Tensor]:
        for lesson in islice(self._lessons, batch // USES_OF_A_BLOCK):
            for column, value in zip(self._columns, lesson, strict=True):
                column[self._count % REMEMBERED_BLOCKS] = value
            self._count += 1
        rows = rng.integers(min(self._count, REMEMBERED_BLOCKS), size=batch)
        axes = [axis for axis in (2, 3) if rng.random() < 0.5]
        return [torch.as_tensor(column[rows], device=device).flip(axes) for column in self._columns]


def fit_refiner(
    model: Refiner,
    footage: Footage,
    learned: Operator,
    folder: Path,
    budget: Budget,
    *,
    fresh: bool,
) -> None:
    """Leaves `model` on the CPU."""
    device = best_device()
    batch = 96 if device.type == "cpu" else 512
    model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    rate = 6e-3 if fresh else 1e-3
    outputs = [*model.leave.parameters(), *model.keep.parameters()]
    others = [p for p in model.parameters() if not any(p is output for output in outputs)]
    optimizer = Optimizer([(rate, others), (rate / 4, outputs)], decay=0.02, hold=0.1)
    run = Run(folder, budget, {"model": model, "optimizer": optimizer})
    memory = _Memory(_lessons(model, footage, learned, seed=run.step))
    rng = np.random.default_rng(run.step)
    for progress in run.steps():
        window, history, cues, right, weight = memory.draw(batch, rng, device)
        loss = (weight * (model(window, history, cues) - right).square()).mean()
        optimizer.descend(loss, run.step, progress, max_norm=1.0)
        run.note(refiner_gain_db=10 * ((weight * right.square()).mean() / loss).log10().item())
    model.cpu().eval()
