"""Runs a small ONNX graph in torch, so that one built in memory needs no module written for it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from onnx import ModelProto, TensorProto, numpy_helper
from torch import Tensor, nn
from torch.nn import functional

from trt_engines.graph_builder import settings_of


def _slice(x: Tensor, *bounds: list[int]) -> Tensor:
    index = [slice(None)] * x.ndim
    for start, end, axis, step in zip(*bounds, strict=True):
        index[axis] = slice(start, end, step)
    return x[tuple(index)]


def _pad(x: Tensor, pads: list[int], mode: bytes = b"constant") -> Tensor:
    (*_, top, left), (*_, bottom, right) = pads[: x.ndim], pads[x.ndim :]
    modes = {b"constant": "constant", b"edge": "replicate"}
    return functional.pad(x, (left, right, top, bottom), modes[mode])


def _resize(x: Tensor, _roi: None, _scales: None, sizes: list[int], mode: bytes) -> Tensor:
    return functional.interpolate(x, sizes[2:], mode={b"linear": "bilinear"}[mode])


# Pad and Resize act on the last two axes of NCHW only.
_OPERATORS: dict[str, Callable[..., Tensor]] = {
    "Add": torch.add,
    "Cast": lambda x, to: x.to({TensorProto.FLOAT: torch.float32}[to]),
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "MatMul": torch.matmul,
    "Mul": torch.mul,
    "Pad": _pad,
    "Reshape": torch.reshape,
    "Resize": _resize,
    "Slice": _slice,
    "Transpose": lambda x, perm: x.permute(perm),
}


class TorchGraph(nn.Module):
    """Computes in FP32, also under autocast. A `body` takes the first output and replaces it."""

    def __init__(self, model: ModelProto, body: nn.Module | None = None) -> None:
        super().__init__()
        graph, self.body = model.graph, body
        self._inputs = [value.name for value in graph.input]
        self._outputs = [value.name for value in graph.output]
        self._steps = [
            (_OPERATORS[node.op_type], [*node.input], settings_of(node), node.output[0])
            for node in graph.node
        ]
        self._sizes: dict[str, Any] = {"": None}  # stay on the host, so nothing waits for the GPU
        for tensor in graph.initializer:
            values = numpy_helper.to_array(tensor)
            if tensor.data_type == TensorProto.INT64:
                self._sizes[tensor.name] = values.tolist()
            else:
                self.register_buffer(tensor.name, torch.tensor(values), persistent=False)

    def forward(self, *inputs: Tensor) -> list[Tensor]:
        values = self._sizes | dict(self.named_buffers(recurse=False))
        values.update(zip(self._inputs, inputs, strict=True))
        with torch.autocast(inputs[0].device.type, enabled=False):
            for operator, names, settings, result in self._steps:
                values[result] = operator(*(values[name] for name in names), **settings)
        first, *others = (values[name] for name in self._outputs)
        return [first if self.body is None else self.body(first), *others]
