"""Recovers blocks of pixels from their measurements."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from cloud.omp.cpu_kernel import add_atoms
from cloud.omp.models import prior_model, textbook_model
from cloud.omp.problem import checked_signals
from cloud.omp.selection import open_solver
from protocol.sensing.operators import BLOCK_SIZES
from trt_engines.backend import Backend

# Working arrays are sized by this many blocks, however long the batch.
PASS_BLOCKS = 4096


class BlockRecovery:
    """Call it with (n, m) measurements to get (n, block * block) float32 pixels, not clipped.

    `matrix` is (m, block * block), and acts on row-major pixels minus 128 or on a residual.
    `noise_variance` is that of one measurement, such as a quantiser's step ** 2 / 12; the
    textbook form ignores it. Any thread may call, and several at once.
    """

    def __init__(
        self,
        matrix: NDArray[np.floating],
        *,
        textbook: bool = False,
        noise_variance: float = 1.0,
        backend: Backend = Backend.auto,
        threads: int = 1,
    ) -> None:
        if matrix.ndim != 2 or not len(matrix) or matrix.shape[1] ** 0.5 not in BLOCK_SIZES:
            raise ValueError(f"expected an (m, 256) or (m, 1024) matrix, got {matrix.shape}")
        if not np.isfinite(matrix).all():
            raise ValueError("expected a finite matrix, got NaN or infinity")
        if not 0 <= noise_variance < np.inf:
            raise ValueError(f"expected a finite noise variance >= 0, got {noise_variance}")
        precise = matrix.astype(np.float64)
        self._measurement_count, self._pixel_count = matrix.shape
        self._model = textbook_model(precise) if textbook else prior_model(precise, noise_variance)
        self._solver = open_solver(self._model.problem, backend, threads)
        self.backend_name = self._solver.name

    def __call__(self, measurements: NDArray[np.floating]) -> NDArray[np.float32]:
        rows = checked_signals(measurements, self._measurement_count)
        model = self._model
        if model.linear is None:
            pixels = np.zeros((len(rows), self._pixel_count), np.float32)
        else:
            pixels = rows @ model.linear
        if model.atom_pixels is None:
            return pixels
        for start in range(0, len(rows), PASS_BLOCKS):
            part = slice(start, start + PASS_BLOCKS)
            signals = rows[part] if model.whitening is None else rows[part] @ model.whitening
            codes = self._solver.solve(signals)
            add_atoms(codes.indices, codes.coefficients, model.atom_pixels, pixels[part])
        return pixels

    def close(self) -> None:
        self._solver.close()

    def __enter__(self) -> BlockRecovery:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
