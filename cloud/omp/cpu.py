"""Runs the numba pursuit over slices of a batch, on the caller's number of threads."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from cloud.omp.cpu_kernel import Constants, pursue, working_space
from cloud.omp.problem import Problem, SparseCodes, checked_signals

# A thread takes this many at a time: few enough that the threads finish together.
SLICE_SIGNALS = 400


class CpuSolver:
    """Any number of threads may call `solve` at once. Each works beside the solver's own.

    That is why the workers are plain threads: numba's own parallel layer may abort the process
    when two threads enter it.
    """

    name = "numba"

    def __init__(self, problem: Problem, threads: int = 1) -> None:
        if threads < 1:
            raise ValueError(f"expected at least one thread, got {threads}")
        self._problem = problem
        # The padding atoms correlate with nothing, so they are never chosen.
        self._constants = Constants.of(problem)
        self._threads = threads
        self._workers = ThreadPoolExecutor(max(1, threads - 1), thread_name_prefix="omp")

    def solve(self, signals: NDArray[np.floating]) -> SparseCodes:
        """The sparse code of each row of `signals`, (n, measurements)."""
        problem = self._problem
        rows = checked_signals(signals, problem.measurement_count)
        codes = problem.blank_codes(len(rows))

        waiting = iter(range(0, len(rows), SLICE_SIGNALS))  # The threads share it.

        def solve_slices() -> None:
            work = working_space(problem)
            for start in waiting:
                part = slice(start, start + SLICE_SIGNALS)
                pursue(
                    self._constants, rows[part], work, codes.indices[part], codes.coefficients[part]
                )

        spare_threads = min(self._threads - 1, (len(rows) - 1) // SLICE_SIGNALS)
        helpers = [self._workers.submit(solve_slices) for _ in range(spare_threads)]
        solve_slices()
        for helper in helpers:
            helper.result()
        return codes

    def close(self) -> None:
        self._workers.shutdown()
