"""The pursuit in numba. `omp.cu` takes the same steps: change the two together.

Each chosen atom adds one row to a Cholesky factor of the Gram matrix, pivoted on that atom and
kept for all atoms. That row is every atom's component along the new orthogonal direction, so it
updates the correlations directly, and only one triangular solve is needed, at the end.
"""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cloud.omp.problem import NEGLIGIBLE_CORRELATION, NEGLIGIBLE_PIVOT, Problem
from cloud.omp.strips import (
    STRIP,
    TILE,
    Floats,
    best_column,
    best_keys,
    search_tags,
    tiled,
    value_at,
)
from protocol.lanes import filled, kernel, load, opaque, parts, store

# Fused multiply-adds only: the order of every sum stays that of the source.
_compiled = partial(kernel, fastmath={"contract"})

# A signal's working space has a stack of rows for each tile of atoms: their correlations with
# the residual, their energies outside the span of the chosen atoms, and then the factor.
_CORRELATIONS, _ENERGIES, _FACTOR = 0, TILE, 2 * TILE
_GROUP = 20  # Signals whose correlations are computed together: a multiple of five.


class Constants(NamedTuple):
    """A problem as `pursue` takes it: flat, with its rows padded to whole tiles."""

    dictionary: Floats  # Strip by strip, each with all its measurements.
    gram: Floats
    energies: Floats
    tags: NDArray[np.int32]
    tag_mask: int
    order_recursive: bool

    @classmethod
    def of(cls, problem: Problem) -> Constants:
        energies = tiled(problem.energies[None], padding=1).ravel()
        gram = tiled(problem.gram).ravel()
        rows = tiled(problem.dictionary).reshape(problem.measurement_count, -1, STRIP)
        dictionary = tiled(rows.swapaxes(0, 1).reshape(1, -1)).ravel()
        return cls(dictionary, gram, energies, *search_tags(len(energies)), problem.order_recursive)


def working_space(problem: Problem) -> Floats:
    """For two signals."""
    return tiled(np.zeros((2 * (2 + problem.max_atoms), problem.atom_count), np.float32)).ravel()


@_compiled
def _correlate(dictionary: Floats, signals: Floats, correlations: Floats) -> None:
    """Five signals at a time share each load of the dictionary. Spare rows repeat the last."""
    (count, length), flat = signals.shape, signals.ravel()
    width, last = len(dictionary) // length, (count - 1) * length
    for atom in range(0, width, STRIP):
        for first in range(0, count, 5):
            y0 = first * length
            y1, y2 = min(y0 + length, last), min(y0 + 2 * length, last)
            y3, y4 = min(y0 + 3 * length, last), min(y0 + 4 * length, last)
            sum0 = sum1 = sum2 = sum3 = sum4 = filled(np.float32(0), STRIP)
            for row in range(length):
                strip = load(dictionary, atom * length + row * STRIP, STRIP)
                sum0 = sum0 + strip * value_at(flat, y0 + row)
                sum1 = sum1 + strip * value_at(flat, y1 + row)
                sum2 = sum2 + strip * value_at(flat, y2 + row)
                sum3 = sum3 + strip * value_at(flat, y3 + row)
                sum4 = sum4 + strip * value_at(flat, y4 + row)
            for index, total in enumerate((sum0, sum1, sum2, sum3, sum4)):
                store(correlations, (first + index) * width + atom, total)


@_compiled
def pursue(
    constants: Constants,
    signals: Floats,
    work: Floats,
    indices: NDArray[np.int32],
    coefficients: Floats,
) -> None:
    """Fill a row of `indices` and `coefficients` for each row of `signals`."""
    dictionary, gram, energies, tags, tag_mask, order_recursive = constants
    count, max_atoms = indices.shape
    width, stack = len(energies), _FACTOR + max_atoms * TILE
    # Signals take turns at two slots.
    candidates, floors = np.empty(2, np.int64), np.empty(2, np.float32)
    scales = np.empty((2, max_atoms), np.float32)  # One over the factor's diagonal.
    correlations = np.empty(_GROUP * width, np.float32)
    code = np.empty(max_atoms, np.float32)
    indices.fill(-1)
    coefficients.fill(0)

    def place(signal: int, atom: int) -> int:
        return (signal & 1) * (len(work) >> 1) + atom // TILE * stack + atom % TILE

    def keep(keys: Any, at: int, atom: int, correlation: Any, energy: Any) -> Any:
        store(work, at + _CORRELATIONS, correlation)
        store(work, at + _ENERGIES, energy)
        score = correlation * correlation / energy if order_recursive else correlation
        return best_keys(keys, score, load(tags, atom, STRIP), tag_mask)

    def begin(signal: int) -> None:
        if signal % _GROUP == 0:
            _correlate(dictionary, signals[signal : signal + _GROUP], correlations)
        keys, row = filled(np.int32(0), STRIP), signal % _GROUP * width
        for atom in range(0, width, STRIP):
            correlation, energy = load(correlations, row + atom, STRIP), load(energies, atom, STRIP)
            keys = keep(keys, place(signal, atom), atom, correlation, energy)
        first = candidates[signal & 1] = best_column(keys, tag_mask)
        floors[signal & 1] = NEGLIGIBLE_CORRELATION * abs(value_at(correlations, row + first))

    def advance(signal: int, step: int) -> None:
        """Does nothing once the pursuit has stopped, as its candidate then stays the same."""
        chosen = candidates[signal & 1]
        column = place(signal, chosen)
        correlation = value_at(work, column + _CORRELATIONS)
        margin = np.float32(NEGLIGIBLE_PIVOT) * value_at(energies, chosen)
        pivot = value_at(work, column + _ENERGIES) - margin
        if not (abs(correlation) > floors[signal & 1] and pivot > margin):
            return
        scale = scales[signal & 1, np.uint64(step)] = np.float32(1) / np.sqrt(pivot)
        projection = coefficients[np.uint64(signal), np.uint64(step)] = correlation * scale
        indices[np.uint64(signal), np.uint64(step)] = chosen
        if step == max_atoms - 1:
            return

        keys, top, new_row = filled(np.int32(0), STRIP), place(signal, 0), _FACTOR + step * TILE
        for start in range(0, width, TILE):
            tile = load(gram, chosen * width + start, TILE)
            row = _FACTOR
            while row != new_row:
                tile = tile - load(work, top + row, TILE) * value_at(work, column + row)
                row = opaque(row + TILE)
            lane = 0
            for strip in parts(tile, STRIP):
                at, components = top + lane, strip * scale
                store(work, at + new_row, components)
                left = load(work, at + _CORRELATIONS, STRIP) - components * projection
                energy = load(work, at + _ENERGIES, STRIP) - components * components
                keys = keep(keys, at, start + lane, left, energy)
                lane += STRIP
            top += stack
        candidates[signal & 1] = best_column(keys, tag_mask)

    def finish(signal: int) -> None:
        """Back substitution turns projections on orthogonal directions into coefficients."""
        for step in range(max_atoms):
            code[step] = coefficients[signal, step]
        for step in range(max_atoms - 1, -1, -1):
            if indices[signal, step] >= 0:
                column = place(signal, indices[signal, step]) + _FACTOR
                coefficient = coefficients[signal, step] = code[step] * scales[signal & 1, step]
                for earlier in range(step):
                    code[earlier] -= coefficient * value_at(work, column + earlier * TILE)

    # A step waits for the search that ends the one before it. So the first half of a signal's
    # steps take turns with the second half of the last signal's: both factors still fit in cache.
    half = (max_atoms + 1) // 2
    for newer in range(count + 1):
        if newer < count:
            begin(newer)
        for turn in range(half):
            if newer < count:
                advance(newer, turn)
            if newer > 0 and half + turn < max_atoms:
                advance(newer - 1, half + turn)
        if newer > 0:
            finish(newer - 1)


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
