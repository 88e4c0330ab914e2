"""Opens a network on a named back end, or on the best one that works."""

from __future__ import annotations

import contextlib
import functools
import logging
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from trt_engines.backend import Backend
from trt_engines.errors import EngineError
from trt_engines.onnxruntime_runner import OnnxRuntimeRunner, load_onnxruntime
from trt_engines.runner import Network, Runner
from trt_engines.tensorrt_runner import DEFAULT_WORKSPACE_MB, TensorRtRunner, require_tensorrt
from trt_engines.torch_runner import TorchRunner, require_torch_on_cuda

if TYPE_CHECKING:
    import torch

logger = logging.getLogger(__name__)
T = TypeVar("T")


def open_runner(
    network: Network,
    backend: Backend = Backend.auto,
    *,
    threads: int | None = None,
    workspace_mb: int = DEFAULT_WORKSPACE_MB,
    gpu_only: bool = False,
) -> Runner:
    """`threads` bounds ONNX Runtime's CPU threads, `workspace_mb` TensorRT's scratch memory.

    With `gpu_only`, `auto` raises where it would fall back to the CPU.
    """
    best_first: dict[Backend, Callable[[], Runner]] = {
        Backend.tensorrt: lambda: TensorRtRunner(network, workspace_mb),
        Backend.torch: lambda: TorchRunner(network),
        Backend.onnxruntime: lambda: OnnxRuntimeRunner(network, threads),
    }
    if backend == Backend.auto:
        if gpu_only:
            del best_first[Backend.onnxruntime]
        return _AutoRunner(network, best_first)
    try:
        return best_first[backend]()
    except EngineError as error:
        raise EngineError(f"cannot use the {backend} back end: {error}") from error


def backend_problems() -> dict[Backend, str | None]:
    """For each back end, best first: None if it is usable, or why not. Builds nothing."""
    checks: dict[Backend, Callable[[], object]] = {
        Backend.tensorrt: require_tensorrt,
        Backend.torch: require_torch_on_cuda,
        Backend.onnxruntime: load_onnxruntime,
    }
    problems: dict[Backend, str | None] = dict.fromkeys(checks)
    for backend, check in checks.items():
        try:
            check()
        except EngineError as error:
            problems[backend] = str(error)
    return problems


class _AutoRunner(Runner):
    """Moves down the list for good when a back end fails, be it on opening or in a call."""

    def __init__(self, network: Network, openers: dict[Backend, Callable[[], Runner]]) -> None:
        super().__init__(network)
        self._untried = list(openers.items())
        self._turn = threading.Lock()  # no thread may call a back end that another is closing
        self._open_next(logging.INFO, {})

    def _open_next(self, log_level: int, problems: dict[Backend, str]) -> None:
        while True:
            self.backend, open_backend = self._untried.pop(0)
            try:
                self._runner = open_backend()
            except EngineError as error:
                if not self._untried:
                    raise
                problems[self.backend] = str(error)
            else:
                self.device = self._runner.device
                _log_once(log_level, f"using {self.backend}: {_explain(problems)}")
                return

    def compute(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        return self._on_first_that_works(lambda runner: runner.compute(arrays))

    def on_tensors(self, tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        return self._on_first_that_works(lambda runner: runner.on_tensors(tensors))

    def _on_first_that_works(self, call: Callable[[Runner], T]) -> T:
        while True:
            with self._turn:
                if not self._untried:
                    break
                try:
                    return call(self._runner)
                except EngineError as error:
                    problem = str(error)
                # After a CUDA fault even freeing memory fails, which must not stop the fallback.
                with contextlib.suppress(EngineError):
                    self._runner.close()
                self._open_next(logging.WARNING, {self.backend: problem})
        return call(self._runner)

    def _release(self) -> None:
        self._runner.close()


def _explain(problems: dict[Backend, str]) -> str:
    sharing = defaultdict(list)
    for backend, problem in problems.items():
        sharing[problem].append(backend.value)
    reasons = [f"not {' or '.join(names)}, as {problem}" for problem, names in sharing.items()]
    return "; ".join(reasons) or "the first choice is available"


@functools.cache
def _log_once(level: int, message: str) -> None:
    """A process opens several networks, mostly with the same outcome."""
    logger.log(level, message)
