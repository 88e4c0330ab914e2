"""The decoder's training loop."""

from __future__ import annotations

from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from cloud.csvideonet.network import CsVideoNet, warp
from cloud.csvideonet.recurrence import Recurrence
from cloud.csvideonet.shapes import LEVELS_PER_UNIT
from protocol.sensing.maps import Array
from protocol.sensing.operators import Operator
from training.decoder.episodes import Episode, Episodes
from training.decoder.footage import Footage
from training.optimizer import Optimizer
from training.run import Budget, Run, best_device

KEY_PRETRAINING_SHARE = 0.025  # the paper found that training the key CNN first is critical
STILLS_EVERY = 3
ERROR_FLOOR = 2.0  # mean squared; keeps flat crops from ruling the log


def restore(recurrence: Recurrence, episode: Episode) -> list[Array]:
    first, *others = episode.evidence
    key = recurrence.start(first)
    next_key = recurrence.start(others.pop()) if episode.looks_ahead else None
    carries = [key, *recurrence.follow(key, others, next_key), next_key]
    return [carry.picture for carry in carries if carry is not None]


def _error_db(pictures: Tensor, truth: Tensor) -> Tensor:
    squared = (pictures - truth).square().mean((2, 3, 4)) * LEVELS_PER_UNIT**2
    return 10 * (squared + ERROR_FLOOR).log10().mean()


def fit(
    model: CsVideoNet,
    footage: Footage,
    learned: Operator,
    kernel: NDArray[np.float32],
    folder: Path,
    budget: Budget,
    *,
    fresh: bool,
) -> CsVideoNet:
    """Trains `model` and returns it on the CPU. One that is not `fresh` is fine-tuned gently."""
    device = best_device()
    batch = 4 if device.type == "cpu" else 32
    model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    rate = 5e-3 if fresh else 8e-4
    filters = [model.motion.filters.weight]
    outputs = [p for name, p in model.named_parameters() if ".leave." in name or ".weigh." in name]
    rest = [p for p in model.parameters() if all(p is not other for other in filters + outputs)]
    optimizer = Optimizer({rate: rest, rate / 6: outputs, rate / 50: filters}, decay=0.04, hold=0.2)
    run = Run(folder, budget, {"model": model, "optimizer": optimizer})
    episodes = Episodes(
        footage, learned, kernel, partial(torch.as_tensor, device=device), seed=run.step
    )
    zeros = partial(torch.zeros, device=device)
    recurrence = Recurrence(model.key, model.motion, model.synthesis, warp, zeros)

    for progress in run.steps():
        stills = run.step % STILLS_EVERY == 0 or (fresh and progress < KEY_PRETRAINING_SHARE)
        episode = episodes.stills(2 * batch) if stills else episodes.video(batch)
        loss = _error_db(torch.stack(restore(recurrence, episode)), episode.truth)
        optimizer.descend(loss, run.step, progress, max_norm=5.0)
        linear = torch.stack([evidence.linear for evidence in episode.evidence])
        run.note(**{f"{episode.name}_gain_db": (_error_db(linear, episode.truth) - loss).item()})
    return model.cpu().eval()
