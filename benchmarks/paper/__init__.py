"""The paper's CSVideoNet with random weights, which runs as fast as a trained one.

The graphs here are its export without the weights, so that timing it needs no torch.
`python -m tests.benchmarks.paper_graphs` writes them again.
"""

from __future__ import annotations

import math
from pathlib import Path

import numpy as np
import onnx
from onnx import helper

GRAPHS = Path(__file__).parent


def write_untrained(folder: Path) -> Path:
    rng = np.random.default_rng(0)
    folder.mkdir(exist_ok=True)
    for path in sorted(GRAPHS.glob("*.onnx")):
        model = onnx.load(path)
        for tensor in model.graph.initializer:
            # At this scale activations neither blow up nor fade into slow denormal numbers.
            weights = rng.normal(0, math.prod(tensor.dims[1:] or [100]) ** -0.5, tensor.dims)
            tensor.raw_data = weights.astype(
                helper.tensor_dtype_to_np_dtype(tensor.data_type)
            ).tobytes()
        onnx.save(model, folder / path.name)
    return folder
