"""Runs the numba pursuit over slices of a batch, on the caller's number of threads."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from cloud.omp.cpu_kernel import Constants, pursue, working_space
from cloud.omp.problem import Problem, SparseCodes, checked_signals
from cloud.omp.vectors import tiled

# Enough that threads rarely meet at the GIL, and few enough that memory does not grow with a batch.
SLICE_SIGNALS = 512


class CpuSolver:
    """Any number of threads may call `solve` at once.

    That is why the workers are plain threads: numba's own parallel layer may abort the process
    when two threads enter it.
    """

    name = "numba"

    def __init__(self, problem: Problem, threads: int = 1) -> None:
        if threads < 1:
            raise ValueError(f"expected at least one thread, got {threads}")
        self._problem = problem
        # The padding atoms correlate with nothing, so they are never chosen.
        self._dictionary = tiled(problem.dictionary)
        self._constants = Constants.of(problem)
        self._threads = threads
        self._workers = ThreadPoolExecutor(threads, thread_name_prefix="omp")

    def solve(self, signals: NDArray[np.floating]) -> SparseCodes:
        """The sparse code of each row of `signals`, (n, measurements)."""
        problem = self._problem
        rows = checked_signals(signals, problem.measurement_count)
        codes = problem.blank_codes(len(rows))

        def solve_slice(start: int) -> None:
            part = slice(start, start + SLICE_SIGNALS)
            pursue(
                self._constants,
                (rows[part] @ self._dictionary).ravel(),
                working_space(problem),
                codes.indices[part],
                codes.coefficients[part],
            )

        starts = range(0, len(rows), SLICE_SIGNALS)
        run = self._workers.map if self._threads > 1 and len(starts) > 1 else map
        list(run(solve_slice, starts))
        return codes

    def close(self) -> None:
        self._workers.shutdown()
