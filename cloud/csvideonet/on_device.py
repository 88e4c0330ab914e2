"""CSVideoNet with its pictures on torch's device: measurements go up, and only bytes come down."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cloud.csvideonet.network import warp
from cloud.csvideonet.recurrence import Recurrence
from cloud.csvideonet.refining import block_cues, cell_flows, in_levels, in_steps
from cloud.csvideonet.shapes import HALO, LEVELS_PER_UNIT
from cloud.csvideonet.views import in_four_views, views_of
from protocol.codec.layout import LEARNED_BLOCK as BLOCK
from protocol.codec.update import MeasuredPlane
from protocol.pictures import Plane
from protocol.sensing.maps import from_blocks, to_blocks
from trt_engines.batching import Batchwise, batched
from trt_engines.runner import Runner
from trt_engines.torch_device import Copier


def _bytes(pixels: Tensor) -> Tensor:
    return pixels.round().clamp(0, 255).to(torch.uint8)


def _refined(
    refiner: Callable[..., Tensor], pixels: Tensor, past: Tensor, flows: Tensor, facts: Tensor
) -> tuple[Tensor, Tensor]:
    """A step of `Refinement` for a batch of whole planes. Returns the next `past` and the bytes.

    `past` is the correction and the codec's picture. `facts` are each block's cues, its step, and
    whether it changed. All blocks are computed, as picking some would have the host wait.
    """
    pixels, facts = pixels.float(), facts.flatten(0, 1)
    cues, steps, changed = facts[:, :-2], facts[:, -2], facts[:, -1]
    side = BLOCK + 2 * HALO
    padded = functional.pad(pixels, (HALO,) * 4, "replicate")
    window = padded.unfold(2, side, BLOCK).unfold(3, side, BLOCK).reshape(-1, side, side)
    carried, before = (to_blocks(each, BLOCK) for each in warp(past, flows, "nearest").unbind(1))
    texture, *history = in_steps(window, carried, before, steps)
    new = in_levels(refiner(texture[:, None], torch.stack(history, 1), cues)[:, 0], steps)
    blocks = torch.where(changed > 0, new, to_blocks(past[:, 0], BLOCK))
    correction = from_blocks(blocks, pixels.shape)
    return torch.cat([correction, pixels], 1), _bytes(pixels + correction)


class DeviceRefinement:
    def __init__(self, step: Batchwise, copier: Copier, chroma: bool) -> None:
        self._step, self._copier, self._chroma = step, copier, chroma

    def start(self, key: MeasuredPlane, restored: Tensor | None = None) -> None:
        assert key.pixels is not None
        pixels = self._copier.upload(key.pixels).float()
        correction = torch.zeros_like(pixels) if restored is None else restored - pixels
        self._past, self._picture = (
            torch.stack([correction, pixels])[None],
            _bytes(pixels + correction),
        )
        if restored is None:
            self.advance(key, key=True)

    def advance(self, plane: MeasuredPlane, key: bool = False) -> None:
        assert plane.pixels is not None
        if not plane.changed.any():
            return
        flows = cell_flows(plane, self._chroma)
        others = np.stack([plane.steps, plane.changed], 1)[..., None, None]
        facts = np.concatenate([block_cues(plane, flows, key), others], 1)
        arrays = plane.pixels[None], flows.transpose(2, 0, 1), facts
        pixels, *told = (self._copier.upload(array[None]) for array in arrays)
        self._past, picture = self._step(pixels, self._past, *told)
        self._picture = picture[0, 0]

    def picture(self) -> Plane:
        return self._copier.download(self._picture)


class OnDevice:
    """What `OnHost` offers. Streams of one size that are restored at once share their batches."""

    in_pieces = False

    def __init__(self, runners: Sequence[Runner], device: torch.device, best: bool) -> None:
        *modules, refiner = runners
        self._copier = Copier(device)
        self.convert = self._copier.upload
        key, motion, synthesis = (batched(partial(_call, runner)) for runner in modules)
        zeros = partial(torch.zeros, device=device)
        recurrence = Recurrence(lambda *x: key(*x)[0], motion, synthesis, warp, zeros)
        self.views = views_of(recurrence, best)

        def refine(*inputs: Tensor) -> Tensor:
            return refiner.on_tensors(inputs)[0]

        self._step = batched(partial(_refined, in_four_views(refine) if best else refine))

    def refinement(self, chroma: bool) -> DeviceRefinement:
        return DeviceRefinement(self._step, self._copier, chroma)

    def pixels(self, picture: Tensor) -> Plane:
        return self._copier.download(_bytes(picture[0, 0] * LEVELS_PER_UNIT + 128))


def _call(runner: Runner, *tensors: Tensor) -> list[Tensor]:
    return runner.on_tensors(tensors)
