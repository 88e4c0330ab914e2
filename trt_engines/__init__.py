"""Runs a network on the best back end: TensorRT, torch on CUDA or ONNX Runtime.

Importing this package loads none of those libraries; each is imported when first used.
"""

from trt_engines.backend import Backend
from trt_engines.errors import EngineError
from trt_engines.runner import Network, Runner
from trt_engines.selection import backend_problems, open_runner

__all__ = ["Backend", "EngineError", "Network", "Runner", "backend_problems", "open_runner"]
