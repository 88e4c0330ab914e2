"""Turns a sensing matrix into a pursuit problem, and says how its answer becomes pixels."""

from __future__ import annotations

from dataclasses import dataclass
from math import isqrt

import numpy as np
from numpy.typing import NDArray

from cloud.omp.problem import Problem
from protocol.bases import dct, haar, picture_covariance

# Tuned on the BSDS training pictures, over smoothing, random and near-DCT operators.
TAIL_SHARE = 0.5
RIDGE = 3.0
MEASUREMENTS_PER_ATOM = 8
MAX_ATOMS = 32


@dataclass(frozen=True)
class BlockModel:
    """pixels = y @ linear + code @ atom_pixels, where the code solves `problem` for y @ whitening.

    A model without `whitening` or `linear` leaves that product out. One without `atom_pixels` is
    fully determined by its measurements, and needs no pursuit.
    """

    problem: Problem
    atom_pixels: NDArray[np.float32] | None
    whitening: NDArray[np.float32] | None = None
    linear: NDArray[np.float32] | None = None


def textbook_model(matrix: NDArray[np.float64]) -> BlockModel:
    """Plain OMP on Haar wavelets, with one atom for every four measurements."""
    wavelets = haar(isqrt(matrix.shape[1]))
    # The sensed atoms keep their lengths. Scaled to one, the fine wavelets that a smoothing kernel
    # barely sees would win as often as the rest, and come back hugely amplified.
    problem = Problem(matrix @ wavelets.T, max(1, len(matrix) // 4))
    return BlockModel(problem, _single(wavelets))


def prior_model(matrix: NDArray[np.float64], noise_variance: float) -> BlockModel:
    """A few strong DCT atoms, weighted by their prior deviation, over a Gaussian tail.

    No picture is exactly sparse. What the chosen atoms leave is modelled as a fainter natural
    picture: the pursuit sees measurements whitened against it, and its Wiener estimate is added.
    """
    count, pixels = matrix.shape
    covariance, cosines = picture_covariance(isqrt(pixels)), dct(isqrt(pixels))
    atoms = cosines * np.sqrt(((cosines @ covariance) * cosines).sum(axis=1, keepdims=True))
    sensed = matrix @ atoms.T

    cross_covariance = TAIL_SHARE * matrix @ covariance
    tail_covariance = cross_covariance @ matrix.T
    # The floor keeps the covariance invertible when rows repeat and no noise is declared.
    noise = max(noise_variance, 1e-6 * tail_covariance.diagonal().max(), 1e-12)
    whitening = np.linalg.inv(np.linalg.cholesky(tail_covariance + noise * np.eye(count))).T
    linear = whitening @ (whitening.T @ cross_covariance)

    orthonormal = np.linalg.norm(matrix @ matrix.T - np.eye(count), np.inf) < 0.05
    if orthonormal:
        # Keep what was measured exactly as the transpose would, and estimate only the rest.
        linear += matrix - (linear @ matrix.T) @ matrix
    determined = orthonormal and count == pixels

    atom_budget = min(max(1, count // MEASUREMENTS_PER_ATOM), MAX_ATOMS)
    return BlockModel(
        Problem(whitening.T @ sensed, atom_budget, RIDGE, order_recursive=True),
        # The linear term already holds the part of each atom that it can recover.
        None if determined else _single(atoms - sensed.T @ linear),
        _single(whitening),
        _single(linear),
    )


def _single(array: NDArray[np.floating]) -> NDArray[np.float32]:
    return np.ascontiguousarray(array, np.float32)
