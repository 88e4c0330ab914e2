"""A CCN-YOLO file: the ONNX graph, and what `train detector` noted in its metadata."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edge.options import NO_DETECTOR
from protocol.errors import SparsecamError
from trt_engines.onnx_files import read_model, weights_of
from trt_engines.runner import Network

SHIPPED_MODEL = Path(__file__).with_name("weights") / "ccn_yolo.onnx"
METADATA_KEY = "ccn_yolo"
KERNEL_LOG = "kernels.jsonl"  # beside a freshly trained model: its sensing kernels, step by step


@dataclass(frozen=True)
class ModelNotes:
    labels: list[str]
    long_side: int  # pictures are resized to this
    sensing_kernel: int | None  # its number in the first layer


def model_path(option: str | None) -> Path:
    """With no detector, `ccn` sensing still takes its kernel from the shipped one."""
    return SHIPPED_MODEL if option is None or option == NO_DETECTOR else Path(option)


def notes_of(network: Network) -> ModelNotes | None:
    """None for a model that others trained."""
    text = network.signature.metadata.get(METADATA_KEY)
    return None if text is None else ModelNotes(**json.loads(text))


def require_notes(path: Path) -> ModelNotes:
    notes = notes_of(Network(path))
    if notes is None:
        raise SparsecamError(f"{path} is not a model from `sparsecam train detector`")
    return notes


def read_sensing_kernel(path: Path) -> NDArray[np.float32]:
    """Beside a model that has none, the shipped model's kernel senses."""
    model = read_model(path)
    notes = notes_of(Network(path, graph=model))
    if notes is None or notes.sensing_kernel is None:
        return read_sensing_kernel(SHIPPED_MODEL)
    return np.asarray(weights_of(model)["backbone.compressive.weight"][notes.sensing_kernel, 0])
