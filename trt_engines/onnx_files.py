"""Reads ONNX files: their weights, their metadata, and what goes in and comes out."""

from __future__ import annotations

from dataclasses import dataclass, field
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
    outputs: dict[str, np.dtype]
    types: dict[str, np.dtype] = field(default_factory=dict)  # of the inputs
    metadata: dict[str, str] = field(default_factory=dict)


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


def weights_of(model: onnx.ModelProto) -> dict[str, np.ndarray]:
    """Every initializer by name, as a writable float32 array."""
    from onnx.numpy_helper import to_array

    return {tensor.name: to_array(tensor).astype(np.float32) for tensor in model.graph.initializer}


def signature_of(model: onnx.ModelProto, path: Path) -> Signature:
    from onnx import TensorProto, helper

    allowed = {TensorProto.FLOAT: np.float32, TensorProto.UINT8: np.uint8}
    # Some exporters list the weights among the inputs.
    weights = {tensor.name for tensor in model.graph.initializer}
    inputs = {v.name: v.type.tensor_type for v in model.graph.input if v.name not in weights}
    shapes, types = {}, {}
    for name, tensor in inputs.items():
        if tensor.elem_type not in allowed:
            raise EngineError(f"input '{name}' of {path} is not float32: export it in FP32")
        shapes[name] = tuple(d.dim_value if d.dim_value > 0 else None for d in tensor.shape.dim)
        types[name] = np.dtype(allowed[tensor.elem_type])
    outputs = {
        v.name: helper.tensor_dtype_to_np_dtype(v.type.tensor_type.elem_type or TensorProto.FLOAT)
        for v in model.graph.output
    }
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    return Signature(shapes, outputs, types, metadata)


def read_weights(path: Path) -> dict[str, np.ndarray]:
    return weights_of(read_model(path))
