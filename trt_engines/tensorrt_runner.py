"""The TensorRT back end: engines are built, checked and cached as input shapes arrive."""

from __future__ import annotations

import logging
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from trt_engines import cuda
from trt_engines.backend import Backend
from trt_engines.engine_cache import EngineCache
from trt_engines.errors import EngineError, one_line
from trt_engines.profiles import Profile, ProfileChooser
from trt_engines.reference import check_against_reference
from trt_engines.runner import Network, Runner
from trt_engines.tensorrt_api import Engine, build_plan, load_tensorrt
from trt_engines.transfer import TransferBuffer

DEFAULT_WORKSPACE_MB = 1024
LOADED_ENGINES = 4

logger = logging.getLogger(__name__)


def require_tensorrt() -> None:
    cuda.require_driver()
    load_tensorrt()
    cuda.CudaContext().close()


class TensorRtRunner(Runner):
    backend = Backend.tensorrt

    def __init__(self, network: Network, workspace_mb: int = DEFAULT_WORKSPACE_MB) -> None:
        super().__init__(network)
        cuda.require_driver()
        self._trt = load_tensorrt()
        self._workspace_mb = workspace_mb
        self._profiles = ProfileChooser(self.signature)
        self._engines: OrderedDict[Profile, Engine] = OrderedDict()  # Least recently used first.
        self._cuda = cuda.CudaContext()
        with self._on_gpu():
            from trt_engines.half_precision import to_half_precision  # Imports onnx.

            self._graph = to_half_precision(network.read()).SerializeToString()
            driver, device = self._cuda.driver, self._cuda.device
            gpu = f"{device.name()} {device.compute_capability()}"
            self._cache = EngineCache(network.path.stem, self._graph, gpu, self._trt.__version__)
            self._stream = driver.Stream()
            self._buffers = {
                name: TransferBuffer(driver, self._stream, dtype)
                for name, dtype in (self.signature.types | self.signature.outputs).items()
            }

    @contextmanager
    def _on_gpu(self) -> Iterator[None]:
        try:
            with self._cuda:
                yield
        except EngineError:
            raise
        except Exception as error:  # The bindings raise anything from TypeError to their own.
            raise EngineError(
                f"TensorRT cannot run {self.network.path.name}: {one_line(error)}"
            ) from error

    def compute(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        profile = self._profiles.choose(tuple(array.shape for array in arrays))
        with self._on_gpu():
            if profile not in self._engines:
                # Room is made first, because a build needs more memory than anything else.
                if len(self._engines) == LOADED_ENGINES:
                    self._engines.popitem(last=False)[1].close()
                self._engines[profile] = self._load_or_build(profile, arrays)
            self._engines.move_to_end(profile)
            return self._execute(self._engines[profile], arrays)

    def _load_or_build(self, profile: Profile, arrays: Sequence[np.ndarray]) -> Engine:
        try:
            return Engine(self._trt, self._cache.load(profile))
        except (LookupError, RuntimeError) as reason:
            logger.warning(
                "building a TensorRT engine for %s up to %s, which can take minutes: %s",
                self.network.path.name,
                profile.largest[0],
                reason,
            )
        plan = build_plan(
            self._trt, self._graph, self.signature.inputs, profile, self._workspace_mb
        )
        engine = Engine(self._trt, plan)
        try:
            check_against_reference(self.network, arrays, self._execute(engine, arrays))
        except BaseException:
            engine.close()
            raise
        self._cache.store(profile, plan)
        return engine

    def _execute(self, engine: Engine, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        try:
            for name, array in zip(self.signature.inputs, arrays, strict=True):
                engine.set_input_shape(name, array.shape)
                self._buffers[name].upload(array)
            shapes = {name: engine.output_shape(name) for name in self.signature.outputs}
            for name, shape in shapes.items():
                self._buffers[name].reserve(shape)
            addresses = {name: buffer.address for name, buffer in self._buffers.items()}
            engine.enqueue(addresses, self._stream.handle)
            pinned = [self._buffers[name].download(shape) for name, shape in shapes.items()]
        finally:
            # Also after an error: nothing may be freed while the GPU still uses it.
            self._stream.synchronize()
        return [view.astype(np.float32) for view in pinned]

    def _release(self) -> None:
        with self._on_gpu():
            while self._engines:
                self._engines.popitem()[1].close()
            while self._buffers:
                self._buffers.popitem()[1].free()
            del self._stream
