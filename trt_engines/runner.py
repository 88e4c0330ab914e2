"""What every back end offers: a network that is opened, called on arrays, and closed."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from trt_engines.backend import Backend
from trt_engines.errors import EngineError
from trt_engines.onnx_files import Signature, read_model, signature_of

if TYPE_CHECKING:
    import onnx
    import torch


@dataclass(frozen=True)
class Network:
    """An ONNX file and, for the torch back end, a factory of the same network untrained.

    The module's state_dict keys are the file's initializer names. Its forward takes the graph's
    inputs in order, and returns a tensor or a tuple in the order of the graph's outputs.

    A `graph` that was built in memory takes the place of the file; `path` then only names it.
    `on_cpu` derives a quicker and less exact graph, which ONNX Runtime runs in its place.
    """

    path: Path
    module: Callable[[], torch.nn.Module] | None = None
    graph: onnx.ModelProto | None = field(default=None, compare=False, repr=False)
    on_cpu: Callable[[onnx.ModelProto], onnx.ModelProto] | None = None

    def read(self) -> onnx.ModelProto:
        return self.graph or read_model(self.path)

    @cached_property
    def signature(self) -> Signature:
        return signature_of(self.read(), self.path)


class Runner(ABC):
    """Runs one network. It belongs to the thread that opened it, unless it is shared."""

    backend: Backend
    device: torch.device | None = None  # where the torch back end computes

    def __init__(self, network: Network) -> None:
        self.network = network
        self.signature = network.signature
        self._thread: int | None = threading.get_ident()
        self._closed = False
        self._checked: list[tuple[tuple[int, ...], np.dtype]] | None = None

    def share(self) -> None:
        """Lets any thread call it. ONNX Runtime takes their calls at once, torch in turns."""
        if self.backend == Backend.tensorrt:
            raise EngineError("a TensorRT runner belongs to the thread that opened it")
        self._thread = None

    def __call__(self, *arrays: np.ndarray) -> list[np.ndarray]:
        """Takes arrays in the graph's input order; the caller owns the float32 results."""
        name = self.network.path.name
        if self._closed:
            raise EngineError(f"the runner of {name} is closed")
        # Only CUDA needs this, but a mistake should show on a machine without a GPU too.
        if self._thread not in (None, threading.get_ident()):
            raise EngineError(f"the runner of {name} was opened on another thread")
        if (kinds := [(array.shape, array.dtype) for array in arrays]) != self._checked:
            self._check(arrays)
            self._checked = kinds
        return self.compute(arrays)

    def _check(self, arrays: Sequence[np.ndarray]) -> None:
        file, inputs = self.network.path.name, self.signature.inputs
        if len(arrays) != len(inputs):
            raise EngineError(f"{file} takes the inputs {list(inputs)}, got {len(arrays)} arrays")
        for (name, sizes), array in zip(inputs.items(), arrays, strict=True):
            fits = array.ndim == len(sizes) and all(
                size in (None, actual) for size, actual in zip(sizes, array.shape, strict=True)
            )
            dtype = self.signature.types[name]
            if not fits or array.dtype != dtype or array.size == 0:
                wanted = ", ".join(str(size or "1+") for size in sizes)
                raise EngineError(
                    f"input '{name}' of {file} must be {dtype} ({wanted}), "
                    f"got {array.dtype} {array.shape}"
                )

    @abstractmethod
    def compute(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        """The back end's own work, on inputs that are already checked."""

    def on_tensors(self, tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        """The same for tensors, unchecked. Only the torch back end spares them the trip here."""
        import torch

        outputs = self.compute([tensor.cpu().numpy() for tensor in tensors])
        return [torch.from_numpy(output).to(tensors[0].device) for output in outputs]

    @abstractmethod
    def _release(self) -> None:
        """Frees what the back end holds. Called once."""

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._release()

    def __enter__(self) -> Runner:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
