"""The torch back end: the caller's module with the ONNX file's weights, in FP16 on CUDA."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

import numpy as np

from trt_engines import cuda
from trt_engines.backend import Backend
from trt_engines.errors import EngineError, one_line
from trt_engines.onnx_files import weights_of
from trt_engines.reference import check_against_reference
from trt_engines.runner import Network, Runner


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

    def __init__(self, network: Network, device: str = "cuda") -> None:
        super().__init__(network)
        self._half = device.startswith("cuda")
        if self._half:
            require_torch_on_cuda()
        if network.module is None:
            raise EngineError(f"{network.path.name} has no torch module: choose another back end")
        import torch

        self._device = torch.device(device)
        self._verified = False
        weights = weights_of(network.read())
        module = network.module()
        try:
            # The file may hold constants beside the weights; a missing weight is still an error.
            names = weights.keys() & module.state_dict().keys()
            module.load_state_dict({name: torch.from_numpy(weights[name]) for name in names})
            self._module = module.eval().to(self._device)
        except RuntimeError as error:
            raise EngineError(f"torch cannot load {network.path}: {one_line(error)}") from error

    def compute(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        try:
            outputs = self._forward(arrays)
        except RuntimeError as error:
            raise EngineError(
                f"torch cannot run {self.network.path.name}: {one_line(error)}"
            ) from error
        if not self._verified:
            check_against_reference(self.network, arrays, outputs)
            self._verified = True
        return outputs

    def _forward(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        import torch

        autocast = torch.autocast(self._device.type, torch.float16, enabled=self._half)
        with torch.inference_mode(), autocast:
            # from_numpy takes neither negative strides nor read-only arrays.
            tensors = [torch.from_numpy(np.require(a, requirements=["C", "W"])) for a in arrays]
            result = self._module(*(tensor.to(self._device) for tensor in tensors))
            outputs = [result] if isinstance(result, torch.Tensor) else result
            return [output.float().contiguous().cpu().numpy() for output in outputs]

    def _release(self) -> None:
        import torch

        del self._module
        with contextlib.suppress(RuntimeError):  # After a CUDA fault, this fails as well.
            torch.cuda.empty_cache()
