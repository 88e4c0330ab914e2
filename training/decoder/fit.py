"""The decoder's training loop."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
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


def _optimizer(model: CsVideoNet, rate: float) -> Optimizer:
    groups = defaultdict(list)
    for name, parameter in model.named_parameters():
        is_output = any(f".{layer}." in name for layer in ("leave", "weigh", "shift"))
        share = 1 / 50 if ".filters." in name else 1 / 6 if is_output else 1
        groups[name.split(".")[0], rate * share].append(parameter)
    return Optimizer([(r, group) for (_, r), group in groups.items()], decay=0.04, hold=0.15)


def fit(
    model: CsVideoNet,
    footage: Footage,
    learned: Operator,
    kernel: NDArray[np.float32],
    folder: Path,
    budget: Budget,
    *,
    fresh: bool,
) -> None:
    """Trains `model`, and leaves it on the CPU."""
    device = best_device()
    batch = 4 if device.type == "cpu" else 32
    model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    # A short run has no time to win back what a high rate shakes loose.
    optimizer = _optimizer(model, 5e-3 if fresh else 3e-3 * min(1, budget.minutes / 120) ** 0.5)
    run = Run(folder, budget, {"model": model, "optimizer": optimizer})
    episodes = Episodes(
        footage, learned, kernel, partial(torch.as_tensor, device=device), seed=run.step
    )
    zeros = partial(torch.zeros, device=device)
    for_stills = Recurrence(
        model.key, model.motion, model.synthesis, warp, zeros, thrifty=not model.best
    )
    for_video = replace(for_stills, key=torch.no_grad()(model.key))

    for progress in run.steps():
        stills = run.step % 2 == 0 or (fresh and progress < KEY_PRETRAINING_SHARE)
        episode = episodes.stills(3 * batch) if stills else episodes.video(batch)
        pictures = restore(for_stills if stills else for_video, episode)
        loss = _error_db(torch.stack(pictures), episode.truth)
        optimizer.descend(loss, run.step, progress, max_norm=2.0)
        linear = torch.stack([evidence.linear for evidence in episode.evidence])
        gain_db = (_error_db(linear, episode.truth) - loss).item()
        run.note(**{f"{episode.name}_gain_db": gain_db})
    model.cpu().eval()
