"""Derives the FP16 graph from an FP32 one.

A strongly typed TensorRT network computes in exactly the types that its graph states, so
precision is decided here, node by node:

- Conv runs in half.
- Another operator runs in half only if all its non-constant float inputs already are.
- GridSample, whatever computes its grid after the last Conv, and the operators of
  `_NEEDS_RANGE` run in FP32. A half grid is off by up to a quarter of a pixel at 1920.
- The graph's inputs and outputs keep their types.
"""

from __future__ import annotations

import numpy as np
import onnx
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper

_NEEDS_RANGE = frozenset({"Div", "Log", "Pow", "Reciprocal", "Sqrt"})


def to_half_precision(model: ModelProto) -> ModelProto:
    """A new model with the same inputs and outputs."""
    converted = onnx.shape_inference.infer_shapes(model)
    graph = converted.graph
    rewrite = _Rewrite(graph)
    for node in graph.node:
        rewrite.add(node)
    for output in graph.output:
        rewrite.in_full(output.name)

    nodes, used = _needed(rewrite.nodes, {output.name for output in graph.output})
    weights = [tensor for tensor in rewrite.weights.values() if tensor.name in used]
    inputs = [value for value in graph.input if value.name not in rewrite.weights]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, inputs, graph.output, weights))
    return converted


class _Rewrite:
    """Copies nodes in order. A tensor keeps its name in FP32, and gets a twin name in half."""

    def __init__(self, graph: GraphProto) -> None:
        self.nodes: list[NodeProto] = []
        self.weights = {tensor.name: tensor for tensor in graph.initializer}
        self._types = {tensor.name: tensor.data_type for tensor in graph.initializer}
        for value in (*graph.input, *graph.value_info, *graph.output):
            self._types[value.name] = value.type.tensor_type.elem_type
        self._grids = _grid_tensors(graph)
        self._constants = set(self.weights)
        self._twins: dict[str, str] = {}
        self._computed_in_half: set[str] = set()
        self._lacking_full: set[str] = set()

    def add(self, original: NodeProto) -> None:
        node = NodeProto()
        node.CopyFrom(original)
        if all(name in self._constants for name in node.input if name):
            self._constants.update(node.output)
        if node.op_type == "Cast" and self._types.get(node.input[0]) == TensorProto.FLOAT16:
            self._twins[node.output[0]] = node.input[0]  # A weight that is stored in half.

        half = self._runs_in_half(node)
        for index, name in enumerate(node.input):
            # Resize's scales are FP32 whatever the type of its data.
            follows_data = node.op_type != "Resize" or index == 0
            if half and follows_data and self._is_float(name):
                node.input[index] = self._in_half(name)
            else:
                self.in_full(name)
        if half:
            for index, name in enumerate(node.output):
                if self._is_float(name):
                    node.output[index] = self._twins[name] = _twin_name(name)
                    self._computed_in_half.add(name)
                    self._lacking_full.add(name)
        self.nodes.append(node)

    def in_full(self, name: str) -> None:
        """Makes sure that the tensor exists under its own name."""
        if name in self._lacking_full:
            self._lacking_full.remove(name)
            self._cast(self._twins[name], name, TensorProto.FLOAT)

    def _in_half(self, name: str) -> str:
        if name not in self._twins:
            twin = self._twins[name] = _twin_name(name)
            if name in self.weights:
                values = numpy_helper.to_array(self.weights[name]).astype(np.float16)
                self.weights[twin] = numpy_helper.from_array(values, twin)
            else:
                self._cast(name, twin, TensorProto.FLOAT16)
        return self._twins[name]

    def _runs_in_half(self, node: NodeProto) -> bool:
        if node.op_type == "Conv":
            return True
        # A Cast names its own output type, which therefore cannot follow its input.
        if node.op_type in _NEEDS_RANGE or node.op_type in ("GridSample", "Cast"):
            return False
        if self._grids.intersection(node.output):
            return False
        variables = {n for n in node.input if self._is_float(n) and n not in self._constants}
        return bool(variables) and variables <= self._computed_in_half

    def _is_float(self, name: str) -> bool:
        return self._types.get(name) == TensorProto.FLOAT

    def _cast(self, source: str, target: str, to: int) -> None:
        self.nodes.append(helper.make_node("Cast", [source], [target], f"cast/{target}", to=to))


def _twin_name(name: str) -> str:
    return f"{name}/half"


def _grid_tensors(graph: GraphProto) -> set[str]:
    """The tensors whose values reach a sampling grid without passing through a Conv."""
    grids: set[str] = set()
    for node in reversed(graph.node):
        if node.op_type == "GridSample":
            grids.add(node.input[1])
        if node.op_type not in ("Conv", "Shape") and grids.intersection(node.output):
            grids.update(node.input)
    return grids


def _needed(nodes: list[NodeProto], outputs: set[str]) -> tuple[list[NodeProto], set[str]]:
    """The nodes that the outputs depend on, in order, and every tensor that those read."""
    kept, used = [], set(outputs)
    for node in reversed(nodes):
        if used.intersection(node.output):
            kept.append(node)
            used.update(node.input)
    return kept[::-1], used
