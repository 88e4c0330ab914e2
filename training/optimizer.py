"""The optimiser of both networks: Muon for dense convolutions, AdamW for everything else.

torch's own Muon takes matrices only and iterates in bfloat16, which most CPUs emulate slowly.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn

WARM_UP_STEPS = 60
MOMENTUM = 0.9
ADAM_UPDATE_RMS = 0.2  # Muon's updates are scaled to this, so one learning rate serves both


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which bring every singular value near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=-4.7750, alpha=2.0315)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=3.4445)
    return matrix


def _is_dense(parameter: Tensor) -> bool:
    return parameter.ndim == 4 and min(parameter.shape[:2]) >= 12


def schedule(step: int, progress: float, hold: float) -> float:
    """The share of the peak rate: warms up, stays until `hold`, then falls linearly to zero."""
    return min((step + 1) / WARM_UP_STEPS, 1.0, (1 - progress) / (1 - hold))


class Optimizer:
    """`rates` has each group of parameters with its peak learning rate."""

    def __init__(
        self, rates: Iterable[tuple[float, Iterable[Tensor]]], *, decay: float, hold: float
    ) -> None:
        groups = [(rate, list(parameters)) for rate, parameters in rates]
        self._groups = [group for _, group in groups]
        self._dense = [(p, rate) for rate, group in groups for p in group if _is_dense(p)]
        self._velocities = [torch.zeros_like(p) for p, _ in self._dense]
        self._adam = torch.optim.AdamW(
            [
                {"params": [p for p in group if not _is_dense(p)], "peak": rate}
                for rate, group in groups
            ],
            betas=(MOMENTUM, 0.99),
            weight_decay=0.0,
            foreach=True,
        )
        self._decay = decay
        self._hold = hold

    def descend(self, loss: Tensor, step: int, progress: float, max_norm: float) -> None:
        """Takes one step down `loss`. A batch with a non-finite gradient is skipped.

        Each group is clipped on its own, or the one with the steepest gradients silences the rest.
        """
        for parameter in chain(*self._groups):
            parameter.grad = None
        torch.autograd.backward(loss)
        norms = [nn.utils.clip_grad_norm_(group, max_norm, foreach=True) for group in self._groups]
        if not all(norm.isfinite() for norm in norms):
            return
        scale = schedule(step, progress, self._hold)
        for group in self._adam.param_groups:
            group["lr"] = group["peak"] * scale
        self._adam.step()
        with torch.no_grad():
            for (parameter, rate), velocity in zip(self._dense, self._velocities, strict=True):
                if parameter.grad is None:
                    continue
                velocity.lerp_(parameter.grad, 1 - MOMENTUM)
                update = _orthogonalised(parameter.grad.lerp(velocity, MOMENTUM).flatten(1))
                length = rate * scale * ADAM_UPDATE_RMS * max(update.shape) ** 0.5
                parameter.mul_(1 - rate * scale * self._decay)
                parameter.sub_(update.reshape(parameter.shape), alpha=length)

    def state_dict(self) -> dict[str, Any]:
        return {"adam": self._adam.state_dict(), "velocities": self._velocities}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._adam.load_state_dict(state["adam"])
        for velocity, saved in zip(self._velocities, state["velocities"], strict=True):
            velocity.copy_(saved)
