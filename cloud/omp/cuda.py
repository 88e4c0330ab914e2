"""Compiles `omp.cu` and launches it through PyCUDA."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cloud.omp.problem import (
    NEGLIGIBLE_CORRELATION,
    NEGLIGIBLE_PIVOT,
    Problem,
    SparseCodes,
    checked_signals,
)
from trt_engines.cuda import CudaContext
from trt_engines.errors import EngineError, one_line

KERNEL_SOURCE = Path(__file__).with_name("omp.cu")

WARP = 32
BLOCK_THREADS = 128
WORD_BYTES = 4
# What every CUDA device grants a block without being asked for more.
MAX_SHARED_BYTES = 48 * 1024
# A longer batch takes several launches, so that device memory does not grow with it.
LAUNCH_BYTES = 32 * 2**20


class CudaSolver:
    """Any number of threads may call `solve`; they take turns.

    A thread of the solver's own does all its GPU work, so callers can open, use and close it from
    wherever they like. The context is current there only during that work, or a solver that was
    never closed would abort the process. Raises EngineError if the kernel cannot compile or run.
    """

    name = "cuda"

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._resources = ExitStack()
        self._gpu_thread = ThreadPoolExecutor(1, thread_name_prefix="omp-cuda")
        self._cuda: CudaContext | None = None
        self._closed = False
        try:
            self._gpu_thread.submit(self._open).result()
        except BaseException:
            self.close()
            raise

    def solve(self, signals: NDArray[np.floating]) -> SparseCodes:
        """The sparse code of each row of `signals`, (n, measurements)."""
        rows = checked_signals(signals, self._problem.measurement_count)
        codes = self._problem.blank_codes(len(rows))
        for start in range(0, len(rows), self._launch_signals):
            part = slice(start, start + self._launch_signals)
            launch = self._gpu_thread.submit(
                self._launch, rows[part], codes.indices[part], codes.coefficients[part]
            )
            launch.result()
        return codes

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            with self._gpu_thread:
                self._gpu_thread.submit(self._free).result()

    def _free(self) -> None:
        cuda, self._cuda = self._cuda, None
        if cuda:
            with cuda:
                self._resources.close()

    def _open(self) -> None:
        problem = self._problem
        length, atoms, steps = problem.measurement_count, problem.atom_count, problem.max_atoms
        self._shared_bytes = WORD_BYTES * (length + 2 * (atoms + BLOCK_THREADS // WARP) + 3 * steps)
        if self._shared_bytes > MAX_SHARED_BYTES:
            raise EngineError(
                f"a {length}x{atoms} dictionary needs {self._shared_bytes} bytes of CUDA shared "
                f"memory, and a block has {MAX_SHARED_BYTES}: solve it on the CPU"
            )
        # For each signal: itself, its factor, its indices and its coefficients.
        buffer_bytes = [WORD_BYTES * words for words in (length, steps * atoms, steps, steps)]
        self._launch_signals = max(1, LAUNCH_BYTES // sum(buffer_bytes))

        self._cuda = CudaContext()
        self._driver = self._cuda.driver
        try:
            from pycuda.compiler import SourceModule

            module = SourceModule(KERNEL_SOURCE.read_text(encoding="utf-8"), no_extern_c=True)
            self._kernel = module.get_function("pursue")
            # The last reference unloads the module, which is best done inside its context.
            self._resources.callback(delattr, self, "_kernel")
            constants = (problem.dictionary, problem.gram, problem.energies)
            self._constants = [self._upload(array) for array in constants]
            self._buffers = [self._allocate(size * self._launch_signals) for size in buffer_bytes]
        except OSError as error:
            raise EngineError(
                f"nvcc cannot run ({one_line(error)}): put /usr/local/cuda/bin on PATH"
            ) from error
        except self._driver.Error as error:
            raise EngineError(f"the OMP kernel cannot load: {one_line(error)}") from error
        finally:
            self._cuda.close()

    def _allocate(self, size_bytes: int) -> Any:
        allocation = self._driver.mem_alloc(size_bytes)
        self._resources.callback(allocation.free)
        return allocation

    def _upload(self, array: NDArray[np.float32]) -> Any:
        allocation = self._allocate(array.nbytes)
        self._driver.memcpy_htod(allocation, array)
        return allocation

    def _launch(
        self,
        signals: NDArray[np.float32],
        indices: NDArray[np.int32],
        coefficients: NDArray[np.float32],
    ) -> None:
        assert self._cuda
        problem, driver = self._problem, self._driver
        device_signals, _, device_indices, device_coefficients = self._buffers
        try:
            with self._cuda:
                driver.memcpy_htod(device_signals, signals)
                self._kernel(
                    *self._constants,
                    *self._buffers,
                    np.int32(problem.measurement_count),
                    np.int32(problem.atom_count),
                    np.int32(problem.max_atoms),
                    np.int32(problem.order_recursive),
                    np.float32(NEGLIGIBLE_CORRELATION),
                    np.float32(NEGLIGIBLE_PIVOT),
                    grid=(len(signals), 1),
                    block=(BLOCK_THREADS, 1, 1),
                    shared=self._shared_bytes,
                )
                # These copies are on the kernel's stream, so they wait for it.
                driver.memcpy_dtoh(indices, device_indices)
                driver.memcpy_dtoh(coefficients, device_coefficients)
        except driver.Error as error:
            raise EngineError(f"the OMP kernel failed: {one_line(error)}") from error
