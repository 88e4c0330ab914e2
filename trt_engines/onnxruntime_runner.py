"""The ONNX Runtime back end: the CPU, and in FP32 the reference for the others."""

from __future__ import annotations

from collections.abc import Sequence
from types import ModuleType

import numpy as np

from trt_engines.backend import Backend
from trt_engines.errors import EngineError, one_line
from trt_engines.runner import Network, Runner

_LOG_FATAL_ONLY = 4


def load_onnxruntime() -> ModuleType:
    try:
        import onnxruntime
    except ImportError as error:
        raise EngineError(
            f"ONNX Runtime cannot load ({one_line(error)}): pip install onnxruntime"
        ) from error
    return onnxruntime


class OnnxRuntimeRunner(Runner):
    backend = Backend.onnxruntime

    def __init__(self, network: Network, threads: int | None = None) -> None:
        super().__init__(network)
        onnxruntime = load_onnxruntime()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or 0
        # An idle worker that spins takes its core from the other stages and the other process.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # A memory pattern is one more large block for every input shape. Without patterns, all
        # shapes share the arena, which then follows the largest of them.
        options.enable_mem_pattern = False
        options.log_severity_level = _LOG_FATAL_ONLY  # Errors arrive as exceptions anyway.
        graph = network.on_cpu(network.read()) if network.on_cpu else network.graph
        source = graph.SerializeToString() if graph else str(network.path)
        try:
            self._session = onnxruntime.InferenceSession(
                source, options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # ONNX Runtime's errors share no narrower base class.
            raise EngineError(
                f"ONNX Runtime cannot load {network.path}: {one_line(error)}"
            ) from error

    def compute(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        try:
            outputs = self._session.run(None, dict(zip(self.signature.inputs, arrays, strict=True)))
        except Exception as error:
            raise EngineError(
                f"{self.network.path.name} cannot run on shapes {[a.shape for a in arrays]}: "
                f"{one_line(error)}"
            ) from error
        return [output.astype(np.float32, copy=False) for output in outputs]

    def _release(self) -> None:
        del self._session
