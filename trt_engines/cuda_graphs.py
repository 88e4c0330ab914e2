"""Replays a torch module with one launch, as a CUDA graph for each shape.

Graphs that were captured on one stream point into one cuBLAS workspace, and torch frees that when
any of them is destroyed. Nor is a stream ours alone, as torch hands out the same few in turn. So
the workspace is first needed inside a capture, which puts it into the graphs' memory pool, and all
graphs of the process share that pool, which lasts until the last of them is gone.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from threading import Lock
from typing import NamedTuple
from weakref import WeakSet

import torch
from torch import Tensor

MAX_GRAPHS = 32  # eight batch sizes, of luma and of chroma, for two sizes of camera

Forward = Callable[[Sequence[Tensor]], list[Tensor]]
Shapes = tuple[tuple[int, ...], ...]

_turn = Lock()  # to capture, to replay or to free: none may happen during a capture
_alive: WeakSet[torch.cuda.CUDAGraph] = WeakSet()


class _Captured(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    outputs: list[Tensor]


def padded_batch(count: int) -> int:
    """The next of 1, 2, 3, 4, 6, 8, 12 and so on, so that few graphs serve every batch."""
    unit = 1 << max(0, count.bit_length() - 2)
    return -(-count // unit) * unit


@cache
def _capturing_stream() -> torch.cuda.Stream:
    return torch.cuda.Stream(priority=-1)  # at this priority, it is none that copies


class CudaGraphs:
    """Any thread may call it, on the default stream. Every tensor's first axis is the batch."""

    def __init__(self, forward: Forward) -> None:
        self._forward = forward
        self._captured: dict[Shapes, _Captured] = {}

    def __call__(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        count = len(tensors[0])
        shapes = tuple((padded_batch(count), *tensor.shape[1:]) for tensor in tensors)
        with _turn:
            # A capture stalls the whole GPU, so one graph never makes way for another.
            if shapes not in self._captured and len(self._captured) < MAX_GRAPHS:
                self._captured[shapes] = self._capture(shapes, tensors[0].device)
            if shapes in self._captured:
                graph, inputs, outputs = self._captured[shapes]
                for fixed, tensor in zip(inputs, tensors, strict=True):
                    fixed[:count].copy_(tensor)
                graph.replay()
                # The next replay of any graph may overwrite them.
                return [output[:count].clone() for output in outputs]
        return self._forward(tensors)

    def _capture(self, shapes: Shapes, device: torch.device) -> _Captured:
        inputs = [torch.zeros(shape, device=device) for shape in shapes]
        self._forward(inputs)  # cuDNN and cuBLAS set themselves up, which cannot be captured
        graph, sibling = torch.cuda.CUDAGraph(), next(iter(_alive), None)
        pool, side = sibling.pool() if sibling else None, _capturing_stream()
        try:
            # `graph` alone would leave this thread on the side stream if the capture failed.
            # Other threads go on copying and warping meanwhile.
            with torch.cuda.stream(side), torch.cuda.graph(graph, pool, side, "thread_local"):
                outputs = self._forward(inputs)
        except BaseException:
            graph.reset()  # or it would go with the traceback, maybe during another capture
            raise
        _alive.add(graph)
        return _Captured(graph, inputs, outputs)

    def close(self) -> None:
        with _turn, suppress(RuntimeError):  # after a CUDA fault, freeing fails as well
            self._captured.clear()
            torch.cuda.empty_cache()
