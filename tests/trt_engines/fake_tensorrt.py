"""A strict stand-in for `tensorrt`, after NVIDIA's Python API reference.

It computes with ONNX Runtime. As in the real bindings, most failures are a return of None or False.
"""

import enum
import math
import pickle
import weakref
from types import ModuleType

import numpy as np
import onnx
import onnxruntime

from tests.trt_engines.fake_pycuda import demand


class Behaviour:
    """What tests set, and what they look at afterwards."""

    def __init__(self):
        self.failing = None  # The name of a call that reports failure.
        self.output_error = 0.0
        self.builds = []
        self.plans = set()
        self.engines = weakref.WeakSet()


def make_tensorrt(version, gpu, behaviour):
    old = version.startswith("10.")
    creation_flags = {"EXPLICIT_BATCH": 0, "STRONGLY_TYPED": 1} if old else {"STRONGLY_TYPED": 0}
    creation_flag = enum.IntEnum("NetworkDefinitionCreationFlag", creation_flags)
    builder_flag = enum.Enum("BuilderFlag", ["TF32", "FP16", "INT8"] if old else ["TF32"])
    pool_type = enum.Enum("MemoryPoolType", ["WORKSPACE", "TACTIC_DRAM"])
    loggers = []

    def register(logger):
        loggers.append(weakref.ref(logger))
        demand(loggers[0]() is logger, "the first logger serves the whole process")

    class Logger:
        ERROR, WARNING = 1, 2

        def __init__(self, min_severity=WARNING):
            demand(min_severity in (self.ERROR, self.WARNING), "not a severity")

    class NetworkDefinition:
        __slots__ = ("_model",)

    class OnnxParser:
        def __init__(self, network, logger):
            register(logger)
            self._network = network
            self.num_errors = 0

        def parse(self, model, path=None):
            if behaviour.failing == "parse":
                self.num_errors = 1
                return False
            onnx.checker.check_model(model, full_check=True)
            self._network._model = model
            return True

        def get_error(self, index):
            demand(index < self.num_errors, "no such error")
            return "In node 3:\nUNSUPPORTED_NODE"

    class OptimizationProfile:
        def __init__(self):
            self._ranges = {}

        def set_shape(self, input, min, opt, max):
            if not all(0 <= a <= b <= c for a, b, c in zip(min, opt, max, strict=True)):
                raise ValueError("inconsistent shapes")
            self._ranges[input] = (min, max)

    class BuilderConfig:
        __slots__ = ("_flags", "_profiles", "_workspace")

        def __init__(self):
            self._flags, self._profiles, self._workspace = {builder_flag.TF32}, [], None

        def set_memory_pool_limit(self, pool, pool_size):
            demand(pool is pool_type.WORKSPACE, "not the workspace")
            self._workspace = pool_size

        def clear_flag(self, flag):
            self._flags.discard(flag)

        def add_optimization_profile(self, profile):
            self._profiles.append(dict(profile._ranges))
            return len(self._profiles) - 1

    class Builder:
        def __init__(self, logger):
            gpu.use()
            register(logger)

        def create_network(self, flags=0):
            demand(flags == 1 << creation_flag.STRONGLY_TYPED, "must be strongly typed")
            return NetworkDefinition()

        def create_builder_config(self):
            return BuilderConfig()

        def create_optimization_profile(self):
            return OptimizationProfile()

        def build_serialized_network(self, network, config):
            gpu.use()
            (ranges,) = config._profiles
            inputs = onnx.load_from_string(network._model).graph.input
            demand(set(ranges) == {value.name for value in inputs}, "every input needs a range")
            for value in inputs:
                dims = zip(value.type.tensor_type.shape.dim, *ranges[value.name], strict=True)
                for dim, low, high in dims:
                    demand(dim.dim_param or low == dim.dim_value == high, "a static size varies")
            if behaviour.failing == "build_serialized_network":
                return None
            behaviour.builds.append({"workspace": config._workspace, "flags": config._flags})
            plan = pickle.dumps((version, gpu.name, network._model, ranges))
            behaviour.plans.add(plan)
            return memoryview(plan)

    class Runtime:
        def __init__(self, logger):
            register(logger)

        def deserialize_cuda_engine(self, serialized_engine):
            gpu.use()
            demand(serialized_engine in behaviour.plans, "a damaged engine can crash")
            built_by, built_on, model, ranges = pickle.loads(serialized_engine)
            demand((built_by, built_on) == (version, gpu.name), "a foreign engine can crash")
            if behaviour.failing == "deserialize_cuda_engine":
                behaviour.failing = None
                return None
            return CudaEngine(self, model, ranges)

    class CudaEngine:
        def __init__(self, runtime, model, ranges):
            self._runtime, self._ranges = weakref.ref(runtime), ranges
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = 1
            self._session = onnxruntime.InferenceSession(model, options)
            behaviour.engines.add(self)

        def create_execution_context(self):
            gpu.use()
            failing = behaviour.failing == "create_execution_context"
            return None if failing else ExecutionContext(self)

    class ExecutionContext:
        def __init__(self, engine):
            self._engine = weakref.ref(engine)
            self._outputs = [output.name for output in engine._session.get_outputs()]
            self._shapes, self._addresses = {}, {}
            ends = *engine._session.get_inputs(), *engine._session.get_outputs()
            self._types = {end.name: end.type.removeprefix("tensor(")[:-1] for end in ends}

        def _type(self, name):
            return np.dtype(np.float32 if self._types[name] == "float" else self._types[name])

        def set_input_shape(self, name, shape):
            low, high = self._engine()._ranges[name]
            if not all(a <= b <= c for a, b, c in zip(low, shape, high, strict=True)):
                return False
            self._shapes[name] = shape
            return True

        def get_tensor_shape(self, name):
            demand(self._shapes.keys() == self._engine()._ranges.keys(), "shapes are not all set")
            zeros = {n: np.zeros(shape, self._type(n)) for n, shape in self._shapes.items()}
            return list(self._engine()._session.run([name], zeros)[0].shape)

        def set_tensor_address(self, name, memory):
            demand(type(memory) is int, "an address is an int")
            self._addresses[name] = memory
            return behaviour.failing != "set_tensor_address"

        def execute_async_v3(self, stream_handle):
            gpu.use()
            demand(self._engine()._runtime(), "the runtime must outlive its engines")
            demand(self._addresses.keys() == {*self._shapes, *self._outputs}, "unbound tensors")
            if behaviour.failing == "execute_async_v3":
                return False
            gpu.streams[stream_handle].append(self._run)
            return True

        def _tensor(self, name, shape):
            memory = gpu.memory.get(self._addresses[name])
            size = self._type(name).itemsize * math.prod(shape)
            demand(memory is not None and memory.size >= size, "bad device memory")
            return memory[:size].view(self._type(name)).reshape(shape)

        def _run(self):
            feed = {name: self._tensor(name, shape) for name, shape in self._shapes.items()}
            results = self._engine()._session.run(None, feed)
            for name, result in zip(self._outputs, results, strict=True):
                self._tensor(name, result.shape)[...] = result + behaviour.output_error

    module = ModuleType("tensorrt")
    vars(module).update(
        __version__=version,
        NetworkDefinitionCreationFlag=creation_flag,
        BuilderFlag=builder_flag,
        MemoryPoolType=pool_type,
        Logger=Logger,
        Builder=Builder,
        OnnxParser=OnnxParser,
        Runtime=Runtime,
    )
    return module
