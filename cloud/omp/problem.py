"""What a pursuit is asked and what it answers, the same on the CPU and on CUDA."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# A pursuit stops once the best correlation has fallen to this share of the first one: what is
# left is float32 rounding, and fitting it would only add false atoms.
NEGLIGIBLE_CORRELATION = 2e-6
# It also stops at an atom that has no more than this share of its energy outside the span of
# those already chosen, because the Cholesky pivot would be mostly rounding.
NEGLIGIBLE_PIVOT = 1e-5


class SparseCodes(NamedTuple):
    """Row i holds signal i's atoms in the order chosen, and their coefficients.

    A pursuit that stops early fills the rest of its row with index -1 and coefficient 0.
    """

    indices: NDArray[np.int32]
    coefficients: NDArray[np.float32]


class Problem:
    """Minimise |y - D x|^2 + ridge |x|^2 greedily, over x with at most `max_atoms` non-zeros.

    `dictionary` is D, (measurements, atoms). Each step takes the atom whose correlation with the
    residual is largest, so an atom's length is its weight: with no ridge this is
    textbook OMP. An `order_recursive` pursuit takes instead the atom that lowers the sum most,
    counting the refit of those already chosen, as SPAMS does.
    """

    def __init__(
        self,
        dictionary: NDArray[np.floating],
        max_atoms: int,
        ridge: float = 0.0,
        *,
        order_recursive: bool = False,
    ) -> None:
        if dictionary.ndim != 2 or dictionary.size == 0 or not np.isfinite(dictionary).all():
            raise ValueError(
                f"expected a finite (measurements, atoms) dictionary, got shape {dictionary.shape}"
            )
        if max_atoms < 1 or not 0 <= ridge < np.inf:
            raise ValueError(
                f"expected max_atoms >= 1 and a finite ridge >= 0, got {max_atoms} and {ridge}"
            )
        self.measurement_count, self.atom_count = dictionary.shape
        # Without a ridge no more atoms than measurements can be independent.
        self.max_atoms = min(max_atoms, self.atom_count if ridge else min(dictionary.shape))
        self.dictionary = np.ascontiguousarray(dictionary, np.float32)
        precise = self.dictionary.astype(np.float64)
        self.gram = (precise.T @ precise + ridge * np.eye(self.atom_count)).astype(np.float32)
        self.order_recursive = bool(order_recursive)
        # Each atom's squared length, with a margin that keeps it positive through rounding once
        # the chosen atoms explain all of it. A zero atom's is one, as scores are divided by it.
        energies = self.gram.diagonal() * (1 + NEGLIGIBLE_PIVOT)
        self.energies = np.where(energies > 0, energies, 1).astype(np.float32)

    def blank_codes(self, count: int) -> SparseCodes:
        """Uninitialised room for the answers to `count` signals."""
        shape = (count, self.max_atoms)
        return SparseCodes(np.empty(shape, np.int32), np.empty(shape, np.float32))


def checked_signals(signals: NDArray[np.floating], length: int) -> NDArray[np.float32]:
    """`signals` as contiguous float32 rows of `length` finite values, or a ValueError."""
    if signals.ndim != 2 or signals.shape[1] != length:
        raise ValueError(f"expected signals of shape (n, {length}), got {signals.shape}")
    rows = np.ascontiguousarray(signals, np.float32)
    if not np.isfinite(rows).all():
        raise ValueError("expected finite signals, got NaN or infinity")
    return rows
