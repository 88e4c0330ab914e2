"""Chooses what each block sends, by weighing squared error against an estimate of bits."""

from __future__ import annotations

import numpy as np
from numba import njit
from numpy.typing import NDArray

from protocol.codec.update import MAX_LEVEL

ERROR_PER_BIT = 0.16  # in steps squared: the error that one bit must remove to be worth sending
BLOCK_BITS = 6.0  # to say that a block sends, how much and in which mode
ROUND_UP_FROM = 0.66


@njit(cache=True, nogil=True, fastmath=True)
def _quantise_band(change: NDArray[np.float32], levels: NDArray[np.int16]) -> tuple[float, float]:
    """Fills `levels` from `change`, both in steps. Returns the error removed, and the bits."""
    size, candidates = len(change), 0
    for k in range(size):
        candidates += abs(change[k]) > ROUND_UP_FROM
    if candidates == 0:
        return 0.0, 0.3 + 0.02 * size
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
    return removed, bits + 0.02 * size


@njit(cache=True, nogil=True, fastmath=True)
def quantise(
    changes: NDArray[np.float32],
    idle_errors: NDArray[np.float32],
    steps: NDArray[np.float32],
    order: NDArray[np.uint16],
    edges: NDArray[np.int64],
    nested: bool,
) -> tuple[NDArray[np.int16], NDArray[np.uint8], NDArray[np.float32], float]:
    """Levels, bands sent and squared error left for each row of `changes`, and about the bits.

    `order` lists the columns of `changes` from the first measurement to the last.
    A row that sends nothing keeps its idle error. With a `nested` operator a row sends the best
    number of leading bands, with any other all of them or none.
    """
    rows, count = changes.shape
    levels = np.zeros((rows, count), np.int16)
    bands, errors = np.zeros(rows, np.uint8), idle_errors.copy()
    all_bits = 0.0
    change = np.empty(count, np.float32)
    for row in range(rows):
        scale, error, reach = np.float32(1) / steps[row], np.float32(0), np.int32(0)
        for k in range(count):
            change[k] = changes[row, order[k]] * scale
        for k in range(count):
            error += change[k] * change[k]
            reach = max(
                reach,
                np.int32(k + 1) if abs(change[k]) > np.float32(ROUND_UP_FROM) else np.int32(0),
            )
        removed = idle_errors[row] * scale**2 - error
        bits, best, best_bits, sent = BLOCK_BITS, 0.0, 0.0, 0
        for band in range(1, len(edges)):
            start, stop = edges[band - 1], edges[band]
            if nested and start >= max(reach, 1):
                break
            band_removed, band_bits = _quantise_band(change[start:stop], levels[row, start:stop])
            removed, bits = removed + band_removed, bits + band_bits
            if removed - ERROR_PER_BIT * bits > best and (nested or stop == count):
                best, best_bits, sent = removed - ERROR_PER_BIT * bits, bits, band
        all_bits += best_bits
        if sent:
            levels[row, edges[sent] :] = 0
            for k in range(edges[sent]):
                level = np.float32(levels[row, k])
                error -= level * (2 * change[k] - level)
            bands[row], errors[row] = sent, error * steps[row] ** 2
    return levels, bands, errors, all_bits
