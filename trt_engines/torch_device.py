"""Keeps a GPU computing: copies go on streams of their own, and modules replay as CUDA graphs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from threading import Lock

import numpy as np
import torch
from torch import Tensor

GRAPHS_KEPT = 24  # eight batch sizes, of luma and of chroma, and some to spare

_capturing = Lock()  # while one graph is captured, no other may be captured or replayed


class Copier:
    """Any thread may call it. All computing is on the default stream, so it is in order."""

    def __init__(self, device: torch.device) -> None:
        self._device, self._cuda = device, device.type == "cuda"
        self._api = torch.get_device_module(device)
        self._up, self._down = self._api.Stream(), self._api.Stream()

    def upload(self, array: np.ndarray) -> Tensor:
        """Returns at once. torch reuses a pinned buffer only after the copy from it is done."""
        dtype = torch.from_numpy(np.empty(0, array.dtype)).dtype
        staged = torch.empty(array.shape, dtype=dtype, pin_memory=self._cuda)
        staged.numpy()[...] = array
        with self._api.stream(self._up):
            tensor = staged.to(self._device, non_blocking=True)
        computing = self._api.current_stream()
        computing.wait_stream(self._up)
        if self._cuda:  # or its memory could go to the next upload while a kernel still reads it
            tensor.record_stream(computing)
        return tensor

    def download(self, tensor: Tensor) -> np.ndarray:
        """Waits for the work queued so far, and holds up none that other threads queue later."""
        staged = torch.empty(tensor.shape, dtype=tensor.dtype, pin_memory=self._cuda)
        self._down.wait_stream(self._api.current_stream())
        copied = torch.cuda.Event(blocking=True) if self._cuda else self._api.Event()
        with self._api.stream(self._down):
            staged.copy_(tensor, non_blocking=True)
            copied.record()
        copied.synchronize()
        return staged.numpy().copy()  # pinned memory is scarce


Forward = Callable[[Sequence[Tensor]], list[Tensor]]


def padded_batch(count: int) -> int:
    """The next of 1, 2, 3, 4, 6, 8, 12 and so on, so that few graphs serve every batch."""
    unit = 1 << max(0, count.bit_length() - 2)
    return -(-count // unit) * unit


def as_cuda_graphs(forward: Forward) -> Forward:
    """Captures `forward` for each shape and replays it with one launch. Calls must take turns."""
    # torch hands out the same few streams in turn. At this priority, it is none that copies.
    side = torch.cuda.Stream(priority=-1)
    pool = torch.cuda.graph_pool_handle()  # safe to share, as each replay's outputs are copied out

    @lru_cache(GRAPHS_KEPT)
    def captured(
        *shapes: tuple[int, ...],
    ) -> tuple[torch.cuda.CUDAGraph, list[Tensor], list[Tensor]]:
        inputs = [torch.zeros(shape, device="cuda") for shape in shapes]
        graph = torch.cuda.CUDAGraph()
        with _capturing:
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                forward(inputs)  # cuDNN and cuBLAS set themselves up, which cannot be captured
            torch.cuda.current_stream().wait_stream(side)
            # Other threads go on copying meanwhile.
            with torch.cuda.graph(graph, pool, side, capture_error_mode="thread_local"):
                return graph, inputs, forward(inputs)

    def replay(tensors: Sequence[Tensor]) -> list[Tensor]:
        count = len(tensors[0])
        graph, inputs, outputs = captured(*((padded_batch(count), *t.shape[1:]) for t in tensors))
        for fixed, tensor in zip(inputs, tensors, strict=True):
            fixed[:count].copy_(tensor)
        with _capturing:
            graph.replay()
        return [output[:count].clone() for output in outputs]

    return replay
