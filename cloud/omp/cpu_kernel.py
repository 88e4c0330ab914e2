"""The pursuit in numba. `omp.cu` takes the same steps: change the two together.

Each chosen atom adds one row to a Cholesky factor of the Gram matrix, pivoted on that atom and
kept for all atoms. That row is every atom's component along the new orthogonal direction, so it
updates the correlations directly, and only one triangular solve is needed, at the end.
"""

from __future__ import annotations

import numba
import numpy as np
from numpy.typing import NDArray

from cloud.omp.tiles import TILE, load, minus, peak, position, scaled, store

Floats = NDArray[np.float32]

# Fused multiply-adds only: the order of every sum stays that of the source.
_compiled = numba.njit(cache=True, nogil=True, fastmath={"contract"}, error_model="numpy")


@_compiled
def pursue(
    gram: Floats,
    correlations: Floats,
    negligible_correlation: float,
    negligible_pivot: float,
    indices: NDArray[np.int32],
    coefficients: Floats,
) -> None:
    """Fill a row of `indices` and `coefficients` for each row of `correlations`.

    The rows of `gram` and `correlations` are padded with zeros to whole tiles. A tie between
    atoms goes to the lower index.
    """
    width, max_atoms = gram.shape[1], indices.shape[1]
    factor = np.empty((max_atoms, width), np.float32)
    remaining = np.empty((1, width), np.float32)  # Each atom's correlation with the residual.
    scales = np.empty(max_atoms, np.float32)  # One over the factor's diagonal.
    indices[:] = -1
    coefficients[:] = 0

    for signal in range(len(correlations)):
        best_start, best_peak = 0, np.int32(-1)
        for start in range(0, width, TILE):
            tile = load(correlations, signal, start)
            store(remaining, 0, start, tile)
            best_start = start if peak(tile) > best_peak else best_start
            best_peak = max(best_peak, peak(tile))

        floor = 0.0
        found = 0
        for step in range(max_atoms):
            chosen = best_start + position(load(remaining, 0, best_start), best_peak)
            correlation = remaining[0, chosen]
            if step == 0:
                floor = negligible_correlation * abs(correlation)
            if not abs(correlation) > floor:
                break
            pivot = gram[chosen, chosen]
            for row in range(step):
                pivot -= factor[row, chosen] * factor[row, chosen]
            if not pivot > negligible_pivot * gram[chosen, chosen]:
                break
            scale = np.float32(1) / np.sqrt(pivot)
            projection = correlation * scale

            best_start, best_peak = 0, np.int32(-1)
            for start in range(0, width, TILE):
                components = load(gram, chosen, start)
                for row in range(step):
                    explained = scaled(factor[row, chosen], load(factor, row, start))
                    components = minus(components, explained)
                components = scaled(scale, components)
                store(factor, step, start, components)
                tile = minus(load(remaining, 0, start), scaled(projection, components))
                store(remaining, 0, start, tile)
                best_start = start if peak(tile) > best_peak else best_start
                best_peak = max(best_peak, peak(tile))
            scales[step] = scale
            indices[signal, step] = chosen
            coefficients[signal, step] = projection
            found += 1

        # Back substitution turns projections on orthogonal directions into atom coefficients.
        for step in range(found - 1, -1, -1):
            chosen = indices[signal, step]
            coefficient = coefficients[signal, step] * scales[step]
            coefficients[signal, step] = coefficient
            for row in range(step):
                coefficients[signal, row] -= coefficient * factor[row, chosen]


@_compiled
def add_atoms(
    indices: NDArray[np.int32], coefficients: Floats, atoms: Floats, totals: Floats
) -> None:
    """Add to each row of `totals` the rows of `atoms` that its sparse code names."""
    for signal in range(len(indices)):
        for step in range(indices.shape[1]):
            chosen, coefficient = indices[signal, step], coefficients[signal, step]
            if chosen < 0:
                break
            for pixel in range(atoms.shape[1]):
                totals[signal, pixel] += coefficient * atoms[chosen, pixel]
