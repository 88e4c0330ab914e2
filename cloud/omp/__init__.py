"""Batched orthogonal matching pursuit, on CUDA or in numba, and block recovery built on it."""

from cloud.omp.problem import Problem, SparseCodes
from cloud.omp.recovery import BlockRecovery
from cloud.omp.selection import open_solver

__all__ = ["BlockRecovery", "Problem", "SparseCodes", "open_solver"]
