"""Makes the GPU's primary CUDA context current on a thread, through PyCUDA."""

from __future__ import annotations

from typing import Any

from trt_engines.errors import EngineError, one_line


class CudaContext:
    """Device 0's primary context, current on the calling thread from construction to `close`.

    TensorRT and torch work in the primary context, so PyCUDA has to as well: `pycuda.autoinit`
    would make a second one, whose pointers mean nothing to them. Every instance pushes the same
    context, so instances may live on many threads, and those of one thread close in any order.
    Free device memory before closing, and close on the thread that opened.
    """

    def __init__(self) -> None:
        try:
            import pycuda.driver as driver
        except ModuleNotFoundError as error:
            raise EngineError(
                "PyCUDA is not installed: put /usr/local/cuda/bin on PATH, "
                "then pip install 'sparsecam[cuda]'"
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

    def close(self) -> None:
        if self._context is not None:
            self.driver.Context.pop()
            self._context = None

    def __enter__(self) -> CudaContext:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
