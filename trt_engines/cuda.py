"""Makes the GPU's primary CUDA context current on a thread, through PyCUDA."""

from __future__ import annotations

import ctypes
import sys
from typing import Any

from trt_engines.errors import EngineError, one_line


def require_driver() -> None:
    """Rules out a machine without CUDA at once, where importing torch to ask takes seconds."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError as error:
        raise EngineError("there is no NVIDIA driver (install one, if there is a GPU)") from error


class CudaContext:
    """Device 0's primary context, current on the calling thread from construction to `close`.

    TensorRT and torch work in the primary context, so PyCUDA has to as well: `pycuda.autoinit`
    would make a second one, whose pointers mean nothing to them. Every instance pushes the same
    context, so instances may live on many threads, and those of one thread close in any order.
    Close on the thread that opened: PyCUDA aborts the process if a thread ends with a context
    still pushed. A closed instance keeps the context and its memory alive, and `with` makes it
    current again, so a long-lived owner need only push it while it works.
    """

    def __init__(self) -> None:
        try:
            import pycuda.driver as driver
        except ModuleNotFoundError as error:
            raise EngineError(
                "PyCUDA is not installed: put /usr/local/cuda/bin on PATH, then pip install pycuda"
            ) from error
        except ImportError as error:
            raise EngineError(
                f"PyCUDA cannot load ({one_line(error)}): install the NVIDIA driver"
            ) from error
        self.driver: Any = driver
        try:
            driver.init()
            self.device: Any = driver.Device(0)
            self._context: Any = self.device.retain_primary_context()
            self._context.push()
        except driver.Error as error:  # Not a subclass of Python's RuntimeError.
            raise EngineError(
                f"CUDA finds no usable GPU ({one_line(error)}): "
                "check nvidia-smi and CUDA_VISIBLE_DEVICES"
            ) from error
        self._pushed = True

    def close(self) -> None:
        if self._pushed:
            self._pushed = False
            self.driver.Context.pop()

    def __enter__(self) -> CudaContext:
        if not self._pushed:
            self._context.push()
            self._pushed = True
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
