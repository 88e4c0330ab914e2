"""Learns the `learned` sensing operator: the best separable transform of the footage."""

from __future__ import annotations

import numpy as np

from protocol import bases
from protocol.sensing.maps import to_blocks
from protocol.sensing.operators import Learned
from training.decoder.footage import Footage


def learn_operator(footage: Footage, block: int = 32, crops: int = 6000) -> Learned:
    """Principal components of block rows and columns; their products, ordered by variance."""
    rng = np.random.default_rng(0)
    pictures = np.stack([footage.clip(rng, 1, 3 * block, synthetic=0.3) for _ in range(crops)])
    blocks = to_blocks(pictures, block).astype(np.float32)
    # PSNR is a mean of logs, so busy blocks must not outvote all the others.
    spread = np.sqrt(blocks.var((1, 2), keepdims=True) + 200)
    blocks = (blocks - 128) / spread

    lines = np.concatenate([blocks, blocks.swapaxes(1, 2)]).reshape(-1, block).astype(np.float64)
    covariance = lines.T @ lines
    covariance += covariance[::-1, ::-1].copy()
    # The first row stays flat, so that a flat block needs one measurement and no more.
    cosines = bases.dct_1d(block)
    components = np.linalg.eigh(cosines[1:] @ covariance @ cosines[1:].T)[1][:, ::-1].T
    basis = np.vstack([cosines[:1], components @ cosines[1:]])
    basis *= np.sign(basis[:, :1])

    single = basis.astype(np.float32)
    variance = np.square(single @ blocks @ single.T).mean(0)
    return Learned.of(basis, np.argsort(-variance.ravel(), kind="stable"))
