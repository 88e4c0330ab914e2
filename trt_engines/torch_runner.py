"""The torch back end: the caller's module with the ONNX file's weights, in FP16 on CUDA."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from trt_engines import cuda
from trt_engines.backend import Backend
from trt_engines.errors import EngineError, one_line
from trt_engines.onnx_files import weights_of
from trt_engines.reference import check_against_reference
from trt_engines.runner import Network, Runner

if TYPE_CHECKING:
    import torch


def require_torch_on_cuda() -> None:
    cuda.require_driver()
    try:
        import torch
    except (ImportError, OSError) as error:
        raise EngineError(
            f"torch cannot load ({one_line(error)}): install a CUDA build of torch"
        ) from error
    if not torch.cuda.is_available():
        raise EngineError(
            f"torch {torch.__version__} sees no GPU: install a CUDA build that suits the driver"
        )


class TorchRunner(Runner):
    backend = Backend.torch
    device: torch.device

    def __init__(self, network: Network, device: str = "cuda", half: bool = False) -> None:
        """On CUDA it always computes in `half` precision."""
        super().__init__(network)
        on_cuda = device.startswith("cuda")
        self._half = half or on_cuda
        if on_cuda:
            require_torch_on_cuda()
        if network.module is None:
            raise EngineError(f"{network.path.name} has no torch module: choose another back end")
        import torch

        from trt_engines.cuda_graphs import CudaGraphs

        self.device = torch.device(device)
        self._verified = False
        self._graphs = CudaGraphs(self._forward) if on_cuda else None
        weights = weights_of(network.read())
        module = network.module()
        try:
            # The file may hold constants beside the weights; a missing weight is still an error.
            names = weights.keys() & module.state_dict().keys()
            module.load_state_dict({name: torch.from_numpy(weights[name]) for name in names})
            self._module = module.eval().to(self.device)
        except RuntimeError as error:
            raise EngineError(f"torch cannot load {network.path}: {one_line(error)}") from error

    def compute(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        import torch

        # from_numpy takes neither negative strides nor read-only arrays.
        tensors = [torch.from_numpy(np.require(a, requirements=["C", "W"])) for a in arrays]
        with self._errors_named():
            outputs = self._forward([tensor.to(self.device) for tensor in tensors])
            self._verify(tensors, outputs)
            return [output.cpu().numpy() for output in outputs]

    def on_tensors(self, tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        """Takes float32 tensors on its device, whose first axes are one batch."""
        with self._errors_named():
            outputs = (self._graphs or self._forward)(tensors)
            self._verify(tensors, outputs)
            return outputs

    @contextlib.contextmanager
    def _errors_named(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            raise EngineError(
                f"torch cannot run {self.network.path.name}: {one_line(error)}"
            ) from error

    def _verify(self, *inputs_and_outputs: Sequence[torch.Tensor]) -> None:
        if not self._verified:
            arrays = ([tensor.cpu().numpy() for tensor in each] for each in inputs_and_outputs)
            check_against_reference(self.network, *arrays)
            self._verified = True

    def _forward(self, tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        import torch

        # A CUDA graph must not point into autocast's cache.
        autocast = torch.autocast(self.device.type, torch.float16, self._half, cache_enabled=False)
        with torch.no_grad(), autocast:
            result = self._module(*tensors)
        outputs = [result] if isinstance(result, torch.Tensor) else result
        return [output.float().contiguous() for output in outputs]

    def _release(self) -> None:
        del self._module
        if self._graphs:
            self._graphs.close()
