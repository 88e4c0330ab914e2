"""Moves arrays to and from the GPU through pinned memory."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike


class TransferBuffer:
    """Pinned host memory and as much device memory, both grown to the largest array so far.

    Copies are asynchronous: synchronise the stream before reading a download or reusing the buffer.
    """

    def __init__(self, driver: Any, stream: Any, dtype: DTypeLike) -> None:
        self._driver = driver
        self._stream = stream
        self._host = np.empty(0, dtype)
        self._device: Any = None

    @property
    def address(self) -> int:
        return int(self._device)

    def reserve(self, shape: tuple[int, ...]) -> np.ndarray:
        """Makes room on both sides, and returns the host side in that shape."""
        count = math.prod(shape)
        if count > self._host.size:
            self.free()
            self._device = self._driver.mem_alloc(count * self._host.itemsize)
            self._host = self._driver.pagelocked_empty(count, self._host.dtype)
        return self._host[:count].reshape(shape)

    def upload(self, array: np.ndarray) -> None:
        pinned = self.reserve(array.shape)
        np.copyto(pinned, array)
        self._driver.memcpy_htod_async(self._device, pinned, self._stream)

    def download(self, shape: tuple[int, ...]) -> np.ndarray:
        """A view that the next download overwrites."""
        pinned = self.reserve(shape)
        self._driver.memcpy_dtoh_async(pinned, self._device, self._stream)
        return pinned

    def free(self) -> None:
        device, self._device = self._device, None
        self._host = np.empty(0, self._host.dtype)
        if device is not None:
            device.free()
