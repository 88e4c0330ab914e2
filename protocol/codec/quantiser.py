"""Chooses what each block sends, by weighing squared error against an estimate of bits."""

from __future__ import annotations

import numpy as np
from numba import njit
from numpy.typing import NDArray

from protocol.codec.state import MAX_LEVEL, RESTARTED, UNITS_PER_LEVEL

ERROR_PER_BIT = 0.11  # in steps squared: the error that one bit must remove to be worth sending
BLOCK_BITS = 7.0  # to say that a block sends, how much and in which mode
ROUND_UP_FROM = 0.6


@njit(cache=True, nogil=True, fastmath=True)
def _quantise_band(change: NDArray[np.float32], levels: NDArray[np.int16]) -> float:
    """Fills `levels` from `change`, both in steps. Returns the error removed, less its price."""
    size, candidates = len(change), 0
    for k in range(size):
        candidates += abs(change[k]) > ROUND_UP_FROM
    if candidates == 0:
        return -ERROR_PER_BIT * (0.3 + 0.02 * size)
    # A level among many zeros costs more bits, so the dead zone is wider in a sparse band.
    level_bits = 1 + np.log2((size - candidates + 1) / (candidates + 0.5))
    dead_zone = max(ROUND_UP_FROM, 0.5 + ERROR_PER_BIT * level_bits / 2)
    removed, bits, sent = 0.0, 0.3, 0
    for k in range(size):
        size_k = abs(change[k])
        if size_k > dead_zone:
            level = min(int(size_k + 1 - ROUND_UP_FROM), MAX_LEVEL)
            levels[k] = level if change[k] > 0 else -level
            removed += level * (2 * size_k - level)
            bits += 1 if level == 1 else 1 + 2 * np.log2(float(level))
            sent += 1
    if 0 < sent < size:
        bits += sent * np.log2(size / sent) + (size - sent) * np.log2(size / (size - sent))
    return removed - ERROR_PER_BIT * (bits + 0.02 * size)


@njit(cache=True, nogil=True, fastmath=True)
def quantise(
    measured: NDArray[np.float32],
    state: NDArray[np.int32],
    blocks: NDArray[np.int64],
    steps: NDArray[np.int32],
    edges: NDArray[np.int64],
    adaptive: bool,
    nested: bool,
) -> tuple[NDArray[np.int16], NDArray[np.uint8], NDArray[np.uint8], NDArray[np.float32]]:
    """Quantises the change from `state[blocks]` to `measured`, one row a block.

    Returns levels, bands sent, restart flags and the squared error that remains. A fixed schedule
    rounds and sends everything. An adaptive one sends the best number of leading bands if the
    operator is `nested`, and otherwise all of them or none.
    """
    rows, count = measured.shape
    levels = np.zeros((rows, count), np.int16)
    bands = np.zeros(rows, np.uint8)
    restarts = np.zeros(rows, np.uint8)
    errors = np.zeros(rows, np.float32)
    change = np.empty(count, np.float32)
    for row in range(rows):
        known, now, step = state[blocks[row]], measured[row], np.float32(steps[row])
        per_unit, per_level = np.float32(1) / step, np.float32(UNITS_PER_LEVEL) / step
        kept_error = kept_spread = fresh_spread = np.float32(0)
        for k in range(count):
            change[k] = now[k] * per_level - np.float32(known[k]) * per_unit
            kept_error += change[k] * change[k]
        for k in range(1, count):
            kept_spread += np.sqrt(abs(change[k]) + np.float32(0.5))
            fresh_spread += np.sqrt(abs(now[k] * per_level) + np.float32(0.5))
        error = kept_error
        if fresh_spread < kept_spread:
            restarts[row] = RESTARTED
            error = change[0] * change[0]
            for k in range(1, count):
                change[k] = now[k] * per_level
                error += change[k] * change[k]

        sent = len(edges) - 1
        if adaptive:
            profit, best, sent = kept_error - error - ERROR_PER_BIT * BLOCK_BITS, 0.0, 0
            for band in range(1, len(edges)):
                start, stop = edges[band - 1], edges[band]
                profit += _quantise_band(change[start:stop], levels[row, start:stop])
                if profit > best and (nested or stop == count):
                    best, sent = profit, band
            levels[row, edges[sent] :] = 0
        else:
            for k in range(count):
                levels[row, k] = min(max(np.rint(change[k]), -MAX_LEVEL), MAX_LEVEL)
        bands[row] = sent
        if sent == 0:
            restarts[row], error = 0, kept_error
        for k in range(edges[sent]):
            level = np.float32(levels[row, k])
            error -= level * (2 * change[k] - level)
        errors[row] = error / (per_level * per_level)
    return levels, bands, restarts, errors
