"""Keeps a GPU computing: copies to and from it go on streams of their own."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor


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
