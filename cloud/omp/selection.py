"""Chooses between the CUDA and the CPU solver."""

from __future__ import annotations

import logging
from functools import cache

from cloud.omp.cpu import CpuSolver
from cloud.omp.cuda import CudaSolver
from cloud.omp.problem import Problem
from trt_engines.backend import Backend
from trt_engines.errors import EngineError

log = logging.getLogger(__name__)


def open_solver(
    problem: Problem, backend: Backend = Backend.auto, threads: int = 1
) -> CpuSolver | CudaSolver:
    """CUDA for `tensorrt`, or an EngineError; the CPU for `onnxruntime`; else CUDA if it can."""
    if backend == Backend.tensorrt:
        return CudaSolver(problem)
    if backend != Backend.onnxruntime:
        try:
            return CudaSolver(problem)
        except EngineError as error:
            _log_fallback_once(str(error))
    return CpuSolver(problem, threads)


@cache
def _log_fallback_once(reason: str) -> None:
    log.info("OMP runs on the CPU with numba, because %s", reason)
