"""Reads ONNX files: their weights, their metadata, and what goes in and comes out."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from trt_engines.errors import EngineError, one_line

if TYPE_CHECKING:
    import onnx


@dataclass(frozen=True)
class Signature:
    """A graph's inputs and outputs, in order. A dynamic dimension of an input is None."""

    inputs: dict[str, tuple[int | None, ...]]
    outputs: tuple[str, ...]


def read_model(path: Path) -> onnx.ModelProto:
    import onnx
    from google.protobuf.message import DecodeError

    try:
        # Named outright, or onnx would guess a text format from a suffix such as .json.
        model = onnx.load(path, format="protobuf")
    except OSError as error:
        raise EngineError(f"cannot read {path}: {error.strerror}") from error
    except DecodeError as error:
        raise EngineError(f"{path} is not an ONNX file, or is damaged") from error
    except onnx.checker.ValidationError as error:
        raise EngineError(f"cannot read the weights of {path}: {one_line(error)}") from error
    if not model.graph.output:  # An empty file parses as an empty model.
        raise EngineError(f"{path} is not an ONNX file: it holds no graph")
    return model


def read_weights(path: Path) -> dict[str, np.ndarray]:
    """Every initializer by name, as a writable float32 array."""
    from onnx.numpy_helper import to_array

    initializers = read_model(path).graph.initializer
    return {tensor.name: to_array(tensor).astype(np.float32) for tensor in initializers}


def read_metadata(path: Path) -> dict[str, str]:
    return {entry.key: entry.value for entry in read_model(path).metadata_props}


def read_signature(path: Path) -> Signature:
    from onnx import TensorProto

    graph = read_model(path).graph
    # Some exporters list the weights among the inputs.
    weights = {tensor.name for tensor in graph.initializer}
    inputs = {value.name: value.type.tensor_type for value in graph.input}
    shapes = {}
    for name, tensor in inputs.items():
        if name in weights:
            continue
        if tensor.elem_type != TensorProto.FLOAT:
            raise EngineError(f"input '{name}' of {path} is not float32: export it in FP32")
        shapes[name] = tuple(d.dim_value if d.dim_value > 0 else None for d in tensor.shape.dim)
    return Signature(shapes, tuple(value.name for value in graph.output))
