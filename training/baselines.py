"""Learns the two baseline operators that depend on data."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from protocol.sensing import PLAIN_KERNEL_FILE, SMALL_LEARNED_FILE
from protocol.sensing.operators import Ccn
from training.decoder.footage import Footage
from training.decoder.operator import learn_operator
from training.detector.compressive import BLOCK, best_kernel
from trt_engines.onnx_files import read_weights


def learn_baselines(footage: Footage, plain_detector: Path, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    (out / SMALL_LEARNED_FILE.name).write_bytes(learn_operator(footage, BLOCK).to_bytes())

    # As in the CCN paper: of the first layer's kernels, the one that recovers pictures best.
    kernels = read_weights(plain_detector)["backbone.compressive.weight"][:, 0]
    kernels /= np.abs(kernels).sum((1, 2), keepdims=True)
    rng = np.random.default_rng(0)
    crops = [footage.clip(rng, 1, 8 * BLOCK, synthetic=0.5)[0] for _ in range(300)]
    kernel = kernels[best_kernel(kernels, crops)]
    kernel *= np.sign(kernel.sum())
    (out / PLAIN_KERNEL_FILE.name).write_bytes(Ccn.of(kernel, BLOCK).to_bytes())
