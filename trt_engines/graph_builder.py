"""Builds ONNX graphs in memory, node by node."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

OPSET = 17  # the newest that JetPack 6's TensorRT reads without surprises
_IR_VERSION = 8  # that of the opset


def ints(*values: int) -> np.ndarray:
    return np.array(values, np.int64)


def settings_of(node: NodeProto) -> dict[str, Any]:
    return {setting.name: helper.get_attribute_value(setting) for setting in node.attribute}


class GraphBuilder:
    def __init__(self, name: str) -> None:
        self.nodes: list[NodeProto] = []
        self._name = name
        self._constants: list[TensorProto] = []

    def add(
        self, operator: str, *inputs: str | np.ndarray | np.generic, name: str = "", **settings: Any
    ) -> str:
        """Inputs are tensors by name, or constants. Returns the name of the node's output."""
        name = name or f"{self._name}/{len(self.nodes)}"
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        self.nodes.append(helper.make_node(operator, names, [name], name, **settings))
        return name

    def constant(self, values: np.ndarray | np.generic) -> str:
        name = f"{self._name}/constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(values), name))
        return name

    def model(
        self, inputs: Iterable[ValueInfoProto], outputs: Iterable[ValueInfoProto]
    ) -> ModelProto:
        graph = helper.make_graph(self.nodes, self._name, [*inputs], [*outputs], self._constants)
        extensions = {node.domain for node in self.nodes} - {""}
        opsets = [helper.make_opsetid("", OPSET), *(helper.make_opsetid(d, 1) for d in extensions)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
