"""Checks a GPU back end against ONNX Runtime: a network can build cleanly and compute nonsense."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from trt_engines.errors import EngineError
from trt_engines.onnxruntime_runner import OnnxRuntimeRunner
from trt_engines.runner import Network

# Limits on an output's RMS error. FP16 rounds each value by up to 0.05%, which adds up over the
# layers; a wrong kernel is off by about the size of the output itself.
RELATIVE_TOLERANCE = 0.02
ABSOLUTE_TOLERANCE = 0.002


def check_against_reference(
    network: Network, inputs: Sequence[np.ndarray], outputs: Sequence[np.ndarray]
) -> None:
    with OnnxRuntimeRunner(replace(network, on_cpu=None)) as reference:
        expected = reference(*inputs)
    shapes, expected_shapes = [a.shape for a in outputs], [a.shape for a in expected]
    if shapes != expected_shapes:
        raise EngineError(
            f"{network.path.name} gives shapes {shapes} where ONNX Runtime gives {expected_shapes}"
        )
    for name, actual, wanted in zip(reference.signature.outputs, outputs, expected, strict=True):
        error = _rms(actual - wanted)
        limit = RELATIVE_TOLERANCE * _rms(wanted) + ABSOLUTE_TOLERANCE
        if not error <= limit:  # Written so that NaN fails.
            raise EngineError(
                f"output '{name}' of {network.path.name} differs from ONNX Runtime's "
                f"(RMS error {error:.3g}, limit {limit:.3g})"
            )


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(values, dtype=np.float64))))
