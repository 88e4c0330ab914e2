"""`train detector`: from VOC folders to an ONNX file."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import torch

from edge.ccn_yolo.model import METADATA_KEY, SHIPPED_MODEL, ModelNotes
from edge.ccn_yolo.network import CcnYolo
from protocol.errors import SparsecamError
from sparsecam.voc import VOC_LABELS, read_voc
from training.detector import pretrained
from training.detector.compressive import best_kernel
from training.detector.fit import fit
from training.export import export_onnx, load_weights

LONG_SIDE = 416
KERNEL_TRIAL_PICTURES = 100


def train_detector(
    data: Sequence[Path], out: Path, minutes: float, start: Path | None, backbone: Path | None
) -> Path:
    examples = [example for folder in data for example in read_voc(folder, "trainval")]
    if not examples:
        raise SparsecamError("the trainval lists name no pictures")
    torch.manual_seed(0)
    model = CcnYolo(len(VOC_LABELS))
    if start is None:
        pretrained.load_backbone(model.backbone, backbone or pretrained.download())
    else:
        load_weights(model, start)
    model = fit(model, examples, out, minutes, fresh=start is None)

    kernel = best_kernel(model.backbone, examples[:KERNEL_TRIAL_PICTURES])
    notes = json.dumps(asdict(ModelNotes(list(VOC_LABELS), LONG_SIDE, kernel)))
    path = out / SHIPPED_MODEL.name
    export_onnx(model, {"picture": (1, 3, 320, LONG_SIDE)}, ["cells"], path, {METADATA_KEY: notes})
    return path
