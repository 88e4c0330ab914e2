"""Writes torch modules as the ONNX files that ship, and reads their weights back."""

from __future__ import annotations

import io
import json
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import nn

from trt_engines.graph_builder import OPSET
from trt_engines.onnx_files import read_weights


def export_onnx(
    module: nn.Module,
    inputs: Mapping[str, Sequence[int]],
    outputs: Sequence[str],
    path: Path,
    metadata: Mapping[str, str] | None = None,
    *,
    any_size: bool = True,
) -> None:
    """`inputs` are example NCHW shapes by name; N is dynamic, and H and W if `any_size`.

    The graph is FP32. Its weights are stored in FP16, each behind a cast, under their torch names.
    """
    sides = {2: "height", 3: "width"} if any_size else {}
    dynamic = {name: {0: "batch"} | {a: f"{name}_{s}" for a, s in sides.items()} for name in inputs}
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the newer exporter starts at opset 18
        torch.onnx.export(
            module.eval(),
            tuple(torch.zeros(tuple(shape)) for shape in inputs.values()),
            buffer,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes=dynamic,
            opset_version=OPSET,
            do_constant_folding=False,
            keep_initializers_as_inputs=True,  # or weights that are equal get merged
            dynamo=False,
        )
    model = onnx.load_from_string(buffer.getvalue())
    _store_in_half(model.graph)
    helper.set_model_props(model, {"example_shapes": json.dumps(inputs), **(metadata or {})})
    onnx.checker.check_model(model)
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path)


def _store_in_half(graph: onnx.GraphProto) -> None:
    widened = {tensor.name: f"{tensor.name}.float" for tensor in graph.initializer}
    for tensor in graph.initializer:
        half = numpy_helper.to_array(tensor).astype(np.float16)
        tensor.CopyFrom(numpy_helper.from_array(half, tensor.name))
    for node in graph.node:
        node.input[:] = [widened.get(name, name) for name in node.input]
    for name, wide in widened.items():
        graph.node.insert(0, helper.make_node("Cast", [name], [wide], to=onnx.TensorProto.FLOAT))
    for value in [value for value in graph.input if value.name in widened]:
        graph.input.remove(value)


def load_weights(module: nn.Module, path: Path) -> None:
    module.load_state_dict({name: torch.from_numpy(w) for name, w in read_weights(path).items()})
