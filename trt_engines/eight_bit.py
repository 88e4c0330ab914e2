"""Derives ONNX Runtime's INT8 graph from a calibrated one.

That may hold Conv, Relu, Add and nearest-neighbour doubling, and must end in 1x1 convolutions.
ONNX Runtime's own quantiser gives all channels of a tensor one step, which drowns the quiet ones.
Here each channel also has a gain, which the convolutions on either side fold into their weights.
The first and the last convolutions stay in FP32.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from onnx import ModelProto, NodeProto

from trt_engines.calibration import Ranges, read_ranges, results
from trt_engines.graph_builder import GraphBuilder, ints, settings_of
from trt_engines.onnx_files import weights_of

FLOAT_LAYERS = 2  # the most sensitive, and no quicker in INT8 once their output is converted
# Without VNNI, x86 adds two products of a dense convolution in 16 bits. 255 * 64 * 2 just fits.
DENSE_LEVELS, DEPTHWISE_LEVELS = 64, 127
MAX_GAIN = 8
_CHANNELS_LAST, _CHANNELS_FIRST = [0, 2, 3, 1], [0, 3, 1, 2]


class _Bytes(NamedTuple):
    """A tensor that stands for step * (byte - zero) / gain, in the order that operators take."""

    name: str
    step: np.float32
    zero: np.uint8


def to_eight_bit(model: ModelProto) -> ModelProto:
    """A new model with the same inputs and outputs."""
    return _Rewrite(model).model


def _gains(model: ModelProto, ranges: Mapping[str, Ranges]) -> dict[str, np.ndarray]:
    """Half way to equal ranges, as the next weights take up the spread. Addends share theirs."""
    groups = {name: {name} for name in ranges}
    for node in model.graph.node:
        if node.op_type in ("Add", "Resize"):
            joined = {node.output[0]}.union(*(groups.get(name, ()) for name in node.input))
            groups |= dict.fromkeys(joined, joined)
    gains = {}
    for name, group in groups.items():
        peaks = np.abs([ranges[each][:2] for each in group & ranges.keys()]).max((0, 1)) + 1e-6
        gains[name] = np.minimum(np.sqrt(peaks.max() / peaks), MAX_GAIN)
    return gains


class _Rewrite:
    def __init__(self, model: ModelProto) -> None:
        graph, self._graph = model.graph, GraphBuilder("int8")
        self._ranges = read_ranges({entry.key: entry.value for entry in model.metadata_props})
        self._gains, self._results = _gains(model, self._ranges), results(graph)
        self._weights = weights_of(model)
        self._bytes: dict[str, _Bytes] = {}
        convolutions = [node.output[0] for node in graph.node if node.op_type == "Conv"]
        inner = {n.input[0] for n in graph.node if n.op_type in ("Conv", "Relu", "Resize")}
        inner.update(name for node in graph.node if node.op_type == "Add" for name in node.input)
        quantised = inner.intersection(convolutions[FLOAT_LAYERS:])
        self._gains[self._results[convolutions[FLOAT_LAYERS - 1]]][:] = 1
        for node in graph.node:
            if node.op_type == "Cast" and node.input[0] in self._weights:
                self._weights[node.output[0]] = self._weights[node.input[0]]
            elif node.output[0] in quantised:
                self._convolve(node)
            elif node.output[0] not in self._bytes:  # a Relu is the clipping at byte 0
                self._add(node)
        self.model = self._graph.model(graph.input, graph.output)

    def _scale(self, name: str) -> tuple[np.float32, np.uint8]:
        ranges, gain = self._ranges[name], self._gains[name]
        low, high = (ranges.low * gain).min(initial=0), (ranges.high * gain).max(initial=1e-6)
        step = np.float32((high - low) / 255)
        return step, np.uint8(np.rint(-low / step))

    def _in_bytes(self, name: str) -> _Bytes:
        if name not in self._bytes:
            scale = self._scale(name)
            self._bytes[name] = _Bytes(self._graph.add("QuantizeLinear", name, *scale), *scale)
        return self._bytes[name]

    def _convolve(self, node: NodeProto) -> None:
        source, result = node.input[0], self._results[node.output[0]]
        weight, bias = (self._weights[name] for name in node.input[1:])
        outputs, inputs = weight.shape[:2]
        by_weight = (-1, 1) if inputs == 1 else (1, -1)  # how input channels lie among the weights
        gain_in, gain_out = self._gains[source].reshape(by_weight), self._gains[result]
        exact = weight.reshape(outputs, inputs, -1) * (gain_out[:, None] / gain_in)[..., None]
        bias, taken = bias * gain_out, self._in_bytes(source)
        steps = np.abs(exact).max((1, 2)) / (DEPTHWISE_LEVELS if inputs == 1 else DENSE_LEVELS)
        steps = np.maximum(steps, np.abs(bias) / taken.step / 2**30 + 1e-12)  # the bias must fit
        levels = np.rint(exact / steps[:, None, None])
        # The bias takes back what rounding the weights adds on average.
        errors = (levels * steps[:, None, None] - exact).sum(2)
        bias -= (errors * self._ranges[source].mean.reshape(by_weight) * gain_in).sum(1)
        weights = levels.astype(np.int8).reshape(weight.shape), steps.astype(np.float32), np.int8(0)
        scale, whole_bias = self._scale(result), np.rint(bias / steps / taken.step).astype(np.int32)
        name = self._graph.add(
            "QLinearConv", *taken, *weights, *scale, whole_bias, **settings_of(node)
        )
        self._bytes[result] = _Bytes(name, *scale)

    def _add(self, node: NodeProto) -> None:
        add, result = self._graph.add, node.output[0]
        if node.op_type == "Add":
            (first, second), scale = map(self._in_bytes, node.input), self._scale(result)
            name = add("QLinearAdd", *first, *second, *scale, domain="com.microsoft")
            self._bytes[result] = _Bytes(name, *scale)
        elif node.op_type == "Resize":
            self._double(node)
        elif node.op_type == "Conv" and node.input[0] in self._bytes:
            self._predict(node)
        else:
            inputs = [self._weights.get(name, name) for name in node.input]
            add(node.op_type, *inputs, name=result, **settings_of(node))

    # ONNX Runtime keeps bytes with their channels last, so the transposes of these two cancel.

    def _double(self, node: NodeProto) -> None:
        """Its own Resize copies such a tensor byte by byte."""
        add, taken = self._graph.add, self._in_bytes(node.input[0])
        channels = len(self._gains[node.input[0]])
        name = add("Transpose", taken.name, perm=_CHANNELS_LAST)
        name = add("Reshape", add("Concat", name, name, axis=3), ints(0, 0, 1, -1, channels))
        name = add("Reshape", add("Concat", name, name, axis=2), ints(0, -1, 1, 0, 0))
        name = add("Transpose", add("Squeeze", name, ints(2)), perm=_CHANNELS_FIRST)
        self._bytes[node.output[0]] = taken._replace(name=name)

    def _predict(self, node: NodeProto) -> None:
        add, (source, weight, bias) = self._graph.add, node.input
        name, step, zero = self._bytes[source]
        name = add("DequantizeLinear", add("Transpose", name, perm=_CHANNELS_LAST), step, zero)
        name = add("MatMul", name, (self._weights[weight].squeeze((2, 3)) / self._gains[source]).T)
        name = add("Add", name, self._weights[bias])
        add("Transpose", name, name=node.output[0], perm=_CHANNELS_FIRST)
