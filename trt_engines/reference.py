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
# An output that is a small difference of large inputs, as beside a sharp edge, has their rounding.
# So the limit grows by this many times what one rounding's worth of noise does to the reference.
ROUNDINGS = 3
ROUNDING_NOISE = 2.0**-12


def check_against_reference(
    network: Network, inputs: Sequence[np.ndarray], outputs: Sequence[np.ndarray]
) -> None:
    file = network.path.name
    with OnnxRuntimeRunner(replace(network, on_cpu=None)) as reference:
        expected = reference(*inputs)
        shapes, wanted_shapes = [a.shape for a in outputs], [a.shape for a in expected]
        if shapes != wanted_shapes:
            raise EngineError(
                f"{file} gives shapes {shapes} where ONNX Runtime gives {wanted_shapes}"
            )
        for index, name in enumerate(reference.signature.outputs):
            actual, wanted = outputs[index], expected[index]
            error = _rms(actual - wanted)
            limit = RELATIVE_TOLERANCE * _rms(wanted) + ABSOLUTE_TOLERANCE
            if error > limit:
                limit += ROUNDINGS * _rms(reference(*map(_shaken, inputs))[index] - wanted)
            if not error <= limit:  # Written so that NaN fails.
                raise EngineError(
                    f"output '{name}' of {file} differs from "
                    f"ONNX Runtime's (RMS error {error:.3g}, limit {limit:.3g})"
                )


def _shaken(values: np.ndarray) -> np.ndarray:
    if values.dtype != np.float32:  # bytes are exact in FP16
        return values
    noise = np.random.default_rng(0).standard_normal(values.shape, np.float32)
    return values + values * noise * np.float32(ROUNDING_NOISE)


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(values, dtype=np.float64))))
