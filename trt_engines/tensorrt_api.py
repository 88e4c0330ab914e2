"""Every call into TensorRT. Only names that exist from 10.3 to 11 are used."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from types import ModuleType
from typing import Any

from trt_engines.errors import EngineError, one_line
from trt_engines.profiles import Profile

OLDEST_VERSION = (10, 3)


def load_tensorrt() -> ModuleType:
    try:
        import tensorrt
    except (ImportError, OSError) as error:
        raise EngineError(
            f"TensorRT cannot load ({one_line(error)}): pip install tensorrt, or on a Jetson use "
            "JetPack's through python3 -m venv --system-site-packages"
        ) from error
    if tuple(int(part) for part in tensorrt.__version__.split(".")[:2]) < OLDEST_VERSION:
        raise EngineError(
            f"TensorRT {tensorrt.__version__} is too old: install 10.3 or later (JetPack 6.1)"
        )
    return tensorrt


@functools.cache
def _logger(trt: ModuleType) -> Any:
    """TensorRT keeps using the first logger that it is given, so that one must never be freed."""
    return trt.Logger(trt.Logger.ERROR)


def build_plan(
    trt: ModuleType, graph: bytes, inputs: Iterable[str], profile: Profile, workspace_mb: int
) -> bytes:
    """Compiles a serialised ONNX model, in the types that it states, to a serialised engine."""
    builder = trt.Builder(_logger(trt))
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, _logger(trt))
    if not parser.parse(graph):
        problems = "; ".join(str(parser.get_error(i)) for i in range(parser.num_errors))
        raise RuntimeError(f"the graph does not parse: {problems}")

    config = builder.create_builder_config()
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, workspace_mb * 2**20)
    # TF32 has the mantissa of FP16, which would undo the choice to keep a product in FP32.
    config.clear_flag(trt.BuilderFlag.TF32)
    ranges = builder.create_optimization_profile()
    for name, *shapes in zip(
        inputs, profile.smallest, profile.typical, profile.largest, strict=True
    ):
        ranges.set_shape(name, *shapes)
    _require(config.add_optimization_profile(ranges) >= 0, "the shape ranges were refused")
    plan = builder.build_serialized_network(network, config)
    _require(plan is not None, "the engine build failed (see TensorRT's own messages)")
    return bytes(plan)


class Engine:
    """A loaded engine with its execution context. The CUDA context must be current throughout.

    TensorRT reports failure by returning None or False; here that becomes RuntimeError.
    """

    def __init__(self, trt: ModuleType, plan: bytes) -> None:
        self._runtime = trt.Runtime(_logger(trt))
        self._engine = self._runtime.deserialize_cuda_engine(plan)
        self._context: Any = None
        if self._engine is not None:
            self._context = self._engine.create_execution_context()
        if self._context is None:
            self.close()
            raise RuntimeError("the engine does not load")

    def set_input_shape(self, name: str, shape: tuple[int, ...]) -> None:
        _require(self._context.set_input_shape(name, shape), f"'{name}' cannot be {shape}")

    def output_shape(self, name: str) -> tuple[int, ...]:
        """Valid once every input has its shape."""
        shape = tuple(self._context.get_tensor_shape(name))
        _require(all(size > 0 for size in shape), f"the size of '{name}' depends on the data")
        return shape

    def enqueue(self, addresses: dict[str, int], stream_handle: int) -> None:
        for name, address in addresses.items():
            _require(self._context.set_tensor_address(name, address), f"cannot bind '{name}'")
        _require(self._context.execute_async_v3(stream_handle), "the engine did not start")

    def close(self) -> None:
        # Each must be destroyed before the one that made it.
        del self._context, self._engine, self._runtime


def _require(succeeded: bool, problem: str) -> None:
    if not succeeded:
        raise RuntimeError(problem)
