"""Measures the values that a graph's tensors take, and keeps them in the graph's metadata."""

from __future__ import annotations

import base64
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from onnx import GraphProto, ModelProto, helper

from trt_engines.onnxruntime_runner import OnnxRuntimeRunner
from trt_engines.runner import Network

RANGES_KEY = "channel_ranges_v1"
_PERCENTILE = 98  # of the pictures stay within a channel's range; the rest clip here and there


class Ranges(NamedTuple):
    """Of each channel of one tensor."""

    low: np.ndarray
    high: np.ndarray
    mean: np.ndarray


def results(graph: GraphProto) -> dict[str, str]:
    """For the output of each Conv and Add, the tensor that is kept: after a Relu, if any."""
    rectified = {node.input[0]: node.output[0] for node in graph.node if node.op_type == "Relu"}
    outputs = (node.output[0] for node in graph.node if node.op_type in ("Conv", "Add"))
    return {name: rectified.get(name, name) for name in outputs}


def calibrate(model: ModelProto, pictures: Iterable[np.ndarray]) -> None:
    """Notes in `model` the ranges that its tensors take on these NCHW inputs."""
    names, probe = list(results(model.graph).values()), ModelProto()
    probe.CopyFrom(model)
    del probe.graph.output[:]
    probe.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    seen, axes = defaultdict(list), (0, 2, 3)
    with OnnxRuntimeRunner(Network(Path(model.graph.name), graph=probe)) as runner:
        for picture in pictures:
            for name, values in zip(names, runner(picture), strict=True):
                seen[name].append(Ranges(values.min(axes), values.max(axes), values.mean(axes)))
    texts = {}
    for name, rows in seen.items():
        lows, highs, means = np.swapaxes(rows, 0, 1)
        low, high = np.percentile(lows, 100 - _PERCENTILE, 0), np.percentile(highs, _PERCENTILE, 0)
        texts[name] = base64.b64encode(np.array([low, high, means.mean(0)], "<f2").data).decode()
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    helper.set_model_props(model, metadata | {RANGES_KEY: json.dumps(texts)})


def read_ranges(metadata: Mapping[str, str]) -> dict[str, Ranges]:
    return {
        name: Ranges(*np.frombuffer(base64.b64decode(text), "<f2").astype("f").reshape(3, -1))
        for name, text in json.loads(metadata[RANGES_KEY]).items()
    }
