"""The paper's two stages for the first layer's sensing kernels (Zhou et al., Eq. 4 to 6)."""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from edge.ccn_yolo.model import KERNEL_LOG
from edge.ccn_yolo.network import Backbone
from protocol import bases
from protocol.pictures import Plane
from protocol.sensing.maps import to_blocks
from protocol.sensing.operators import Ccn

SENSING_KERNELS = 3  # the first kernels of the layer; they read luma alone
COHERENCE_WEIGHT = 0.0005
BLOCK = 16
RATE = 0.33


@torch.no_grad()
def make_room(backbone: Backbone, pictures: Tensor) -> None:
    """Replaces the pretrained kernels that others imitate best with random luma kernels.

    The new kernels come first in the layer. The next layer is refitted to read the same signal.
    """
    first, second = backbone.compressive, backbone.stride8[0]
    assert isinstance(second, nn.Conv2d) and first.bias is not None and second.bias is not None

    def activations() -> Tensor:
        values: Tensor = first(pictures)[..., ::3, ::3].transpose(1, 3).flatten(0, 2).double()
        return values

    before = activations()
    reach = second.weight.square().sum((0, 2, 3))
    kept = list(range(first.out_channels))
    spare = []
    for _ in range(SENSING_KERNELS):
        covariance = before[:, kept].T.cov() + 1e-9 * torch.eye(len(kept))
        unexplained = 1 / covariance.inverse().diagonal()
        spare.append(kept.pop(int((unexplained * reach[kept]).argmin())))
    noise = torch.rand(SENSING_KERNELS, 3, 3)
    first.weight.copy_(first.weight[spare + kept])
    first.bias.copy_(first.bias[spare + kept])
    first.weight[:SENSING_KERNELS] = 0
    first.weight[:SENSING_KERNELS, 0] = noise / noise.sum((1, 2), keepdim=True)
    first.bias[:SENSING_KERNELS] = torch.linspace(-0.5, 2, SENSING_KERNELS)  # three thresholds

    after = functional.pad(activations(), (0, 1), value=1)
    ridge = 1e-5 * len(after) * torch.eye(after.shape[1])
    imitation = torch.linalg.solve(after.T @ after + ridge, after.T @ before).float()
    second.bias.add_(second.weight.sum((2, 3)) @ imitation[-1])
    second.weight.copy_(torch.einsum("obhw,ab->oahw", second.weight, imitation[:-1]))


class SensingKernels(nn.Module):
    """Watches each sensing kernel's coherence and remembers the kernel at its lowest."""

    atoms: Tensor
    best: Tensor
    lowest: Tensor

    def __init__(self, layer: nn.Conv2d) -> None:
        super().__init__()
        self._weight = (layer.weight,)  # in a tuple, so that it is not registered a second time
        atoms = torch.from_numpy(bases.haar(BLOCK)).float().view(-1, 1, BLOCK, BLOCK)
        self.register_buffer("atoms", atoms, persistent=False)
        self.register_buffer("best", self._kernels().detach().clone())
        self.register_buffer("lowest", torch.full((SENSING_KERNELS,), torch.inf))

    def _kernels(self) -> Tensor:
        return self._weight[0][:SENSING_KERNELS]

    def coherence(self) -> Tensor:
        """Eq. 6 for each kernel at unit gain on flat pictures, so that shrinking gains nothing."""
        luma = self._kernels()[:, :1]
        products = functional.conv2d(
            self.atoms, luma / luma.sum((1, 2, 3), keepdim=True), padding=1
        )
        return products.abs().sum((0, 2, 3))

    @torch.no_grad()
    def constrain_and_watch(self) -> None:
        """Ends a step of stage one."""
        kernels = self._kernels()
        kernels[:, 1:] = 0
        kernels /= kernels.sum((1, 2, 3), keepdim=True)
        coherence = self.coherence()
        better = coherence < self.lowest
        self.best[better], self.lowest[better] = kernels[better], coherence[better]

    def log(self, folder: Path, step: int) -> None:
        """Notes the kernels and their coherence, for `bench sensing` to plot."""
        kernels, coherence = self._kernels()[:, 0].tolist(), self.coherence().tolist()
        with (folder / KERNEL_LOG).open("a") as log:
            print(json.dumps({"step": step, "coherence": coherence, "kernels": kernels}), file=log)

    @torch.no_grad()
    def freeze(self) -> None:
        """Ends a step of stage two."""
        self._kernels().copy_(self.best)


def best_kernel(kernels: NDArray[np.float32], pictures: Iterable[Plane]) -> int:
    """Which of the 3x3 `kernels` recovers the grey `pictures` with the highest PSNR."""
    maps = [Ccn.of(kernel, BLOCK).at(int(RATE * BLOCK**2)) for kernel in kernels]
    log_errors = np.zeros(len(kernels))
    for picture in pictures:
        height, width = (side // BLOCK * BLOCK for side in picture.shape)
        blocks = to_blocks(picture[:height, :width] - np.float32(128), BLOCK)
        errors = [np.square(m.estimate(m.sense(blocks)) - blocks).sum() for m in maps]
        log_errors += np.log1p(errors)
    return int(log_errors.argmin())
