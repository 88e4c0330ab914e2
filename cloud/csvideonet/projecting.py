"""What a learned operator's measurements add to a picture, quickly on the CPU.

Each frame asks this several times. BLAS is slow on such small products, and would start threads.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from protocol.codec.transforms import BLOCK
from protocol.lanes import filled, kernel, load, store, total
from protocol.sensing.maps import OrderedMap

Floats = NDArray[np.float32]


@kernel
def _project(linear: Floats, guess: Floats, basis: Floats, kept: Floats, residual: Floats) -> None:
    (height, width), k = guess.shape, len(basis)
    rows = np.empty((k, BLOCK), np.float32)
    for top in range(0, height, BLOCK):
        for at in range(top * width, (top + 1) * width, BLOCK):
            for v in range(k):
                even = odd = row = filled(np.float32(0), BLOCK)
                for y in range(0, BLOCK, 2):
                    even += load(guess, at + y * width, BLOCK) * basis[v, y]
                    odd += load(guess, at + (y + 1) * width, BLOCK) * basis[v, y + 1]
                for u in range(k):
                    if kept[v * k + u]:
                        wave = load(basis, u * BLOCK, BLOCK)
                        row += wave * total((even + odd) * wave)
                store(rows, v * BLOCK, row)
            for y in range(0, BLOCK, 2):
                upper = load(linear, at + y * width, BLOCK)
                lower = load(linear, at + (y + 1) * width, BLOCK)
                for v in range(k):
                    row = load(rows, v * BLOCK, BLOCK)
                    upper, lower = upper - row * basis[v, y], lower - row * basis[v, y + 1]
                store(residual, at + y * width, upper)
                store(residual, at + (y + 1) * width, lower)


def residual_of(block_map: OrderedMap, linear: Floats, guess: Floats) -> Floats:
    """`linear` less `invert` of `sense` of `guess`."""
    if linear.shape != guess.shape:
        raise ValueError(f"a guess of {guess.shape} for pictures of {linear.shape}")
    residual = np.empty(linear.shape, np.float32)
    planes = [np.ascontiguousarray(p).reshape(-1, p.shape[-1]) for p in (linear, guess, residual)]
    _project(planes[0], planes[1], block_map.basis, block_map.measured, planes[2])
    return residual
