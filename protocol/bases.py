"""Orthonormal bases of a square block, and how much of a natural picture each atom carries.

Every basis is a matrix with one atom per row.
"""

from __future__ import annotations

from functools import cache

import numpy as np
from numpy.typing import NDArray


def dct_1d(size: int) -> NDArray[np.float64]:
    frequency, position = np.mgrid[:size, :size]
    basis: NDArray[np.float64] = np.cos(np.pi * frequency * (position + 0.5) / size)
    basis /= np.linalg.norm(basis, axis=1, keepdims=True)
    return basis


def dct(block: int) -> NDArray[np.float64]:
    return np.kron(dct_1d(block), dct_1d(block)).astype(np.float64)


def haar(block: int) -> NDArray[np.float64]:
    """The full two-dimensional Haar wavelet pyramid; `block` is a power of two."""
    if block == 1:
        return np.ones((1, 1))
    pairs = np.eye(block // 2)
    low, high = np.kron(pairs, [1, 1]) / 2**0.5, np.kron(pairs, [1, -1]) / 2**0.5
    coarse = haar(block // 2) @ np.kron(low, low)
    return np.vstack([coarse, np.kron(low, high), np.kron(high, low), np.kron(high, high)])


@cache
def picture_covariance(block: int) -> NDArray[np.float64]:
    """The prior covariance of a block's pixels, in 8-bit levels squared.

    Correlation falls exponentially with distance, the usual model of natural pictures.
    """
    y, x = np.mgrid[:block, :block].reshape(2, -1)
    covariance: NDArray[np.float64] = 3000 * 0.97 ** np.hypot(y[:, None] - y, x[:, None] - x)
    return covariance
