"""A CCN-YOLO file: the ONNX graph, and what `train detector` noted in its metadata."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from edge.options import NO_DETECTOR
from protocol.errors import SparsecamError
from trt_engines.onnx_files import read_metadata, read_signature, read_weights
from trt_engines.runner import Network

if TYPE_CHECKING:
    from edge.ccn_yolo.network import CcnYolo

SHIPPED_MODEL = Path(__file__).with_name("weights") / "ccn_yolo.onnx"
METADATA_KEY = "ccn_yolo"


@dataclass(frozen=True)
class ModelNotes:
    labels: list[str]
    long_side: int  # pictures are resized to this
    sensing_kernel: int  # its number in the first layer


def model_path(option: str | None) -> Path:
    """With no detector, `ccn` sensing still takes its kernel from the shipped one."""
    return SHIPPED_MODEL if option is None or option == NO_DETECTOR else Path(option)


def read_notes(path: Path) -> ModelNotes:
    metadata = read_metadata(path)
    if METADATA_KEY not in metadata:
        raise SparsecamError(
            f"{path} is not a model from `sparsecam train detector`, the only kind supported; "
            f"its inputs are {read_signature(path).inputs}"
        )
    return ModelNotes(**json.loads(metadata[METADATA_KEY]))


def read_sensing_kernel(path: Path) -> NDArray[np.float32]:
    index = read_notes(path).sensing_kernel
    return np.asarray(read_weights(path)["backbone.compressive.weight"][index, 0])


def network(path: Path, classes: int) -> Network:
    def module() -> CcnYolo:
        from edge.ccn_yolo.network import CcnYolo

        return CcnYolo(classes)

    return Network(path, module)
