"""`train detector`: from labelled folders to an ONNX file and its accuracy."""

from __future__ import annotations

import json
import logging
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import onnx
import torch

from edge.ccn_yolo.detector import open_model
from edge.ccn_yolo.labels import meaning
from edge.ccn_yolo.model import METADATA_KEY, SHIPPED_MODEL, ModelNotes, require_notes
from edge.ccn_yolo.network import CcnYolo
from protocol.errors import SparsecamError
from sparsecam.accuracy import Accuracy, score_detector
from sparsecam.datasets import Dataset, Example, read_dataset
from training.detector import pretrained
from training.detector.augment import Batches
from training.detector.compressive import SENSING_KERNELS, best_kernel
from training.detector.fit import fit
from training.detector.teacher import completed, read_teacher
from training.export import export_onnx, load_weights
from training.run import Budget
from trt_engines.backend import Backend
from trt_engines.calibration import calibrate
from trt_engines.onnx_files import read_model

log = logging.getLogger(__name__)

LONG_SIDE = 416
KERNEL_TRIAL_PICTURES = 100
CALIBRATION_PICTURES = 200
MAX_INT8_LOSS = 1.0  # points of mAP


@dataclass(frozen=True)
class Recipe:
    start: Path | None = None
    backbone: Path | None = None
    teacher: Path | None = None
    hold_out: float = 0  # the share of pictures to score on, if no folder has a part for that
    sensing: bool = True


def _labels(datasets: Sequence[Dataset]) -> list[str]:
    """Every class, in the spelling of the first folder that has it."""
    spellings = {meaning(label): label for data in reversed(datasets) for label in data.labels}
    return sorted(spellings.values())


def _split(datasets: Sequence[Dataset], hold_out: float) -> tuple[list[Example], list[Example]]:
    train = [example for data in datasets for example in data.train]
    held_out = [example for data in datasets for example in data.held_out]
    if not held_out:
        # By name, so that a resumed run and a later fine-tuning hold out the same pictures.
        train.sort(key=lambda example: zlib.crc32(bytes(Path(example.path.name))))
        count = int(hold_out * len(train))
        held_out, train = train[:count], train[count:]
    if not any(example.objects for example in train):
        raise SparsecamError("the folders hold no training picture with an object in it")
    return train, held_out


def _starting_model(labels: Sequence[str], recipe: Recipe) -> CcnYolo:
    torch.manual_seed(0)
    model = CcnYolo(len(labels))
    if recipe.start is None:
        pretrained.load_backbone(model.backbone, recipe.backbone or pretrained.download())
        return model
    known = [meaning(label) for label in require_notes(recipe.start).labels]
    trained = CcnYolo(len(known))
    load_weights(trained, recipe.start)
    model.backbone, model.neck = trained.backbone, trained.neck
    # The box outputs carry over, and so does each class that both models have.
    shared = [(4 + n, 4 + known.index(m)) for n, m in enumerate(map(meaning, labels)) if m in known]
    new, old = map(list, zip(*[(row, row) for row in range(4)], *shared, strict=True))
    for target, source in zip(
        model.predict.parameters(), trained.predict.parameters(), strict=True
    ):
        target.data[new] = source.data[old]
    return model


def train_detector(
    data: Sequence[Path], out: Path, budget: Budget, recipe: Recipe
) -> tuple[Path, Accuracy | None]:
    datasets = [read_dataset(folder) for folder in data]
    labels = _labels(datasets)
    teacher = read_teacher(recipe.teacher) if recipe.teacher else None
    train, held_out = _split(datasets, recipe.hold_out)
    if teacher:  # held-out pictures keep their own labels alone
        train = completed(train, labels, teacher, out / "taught.jsonl")
    log.info("%d pictures to train on, %d held out; classes: %s", len(train), len(held_out), labels)

    model = fit(
        _starting_model(labels, recipe),
        lambda seed: Batches(train, labels, seed),
        out,
        budget,
        teacher,
        fresh=recipe.start is None,
        sensing=recipe.sensing,
    )
    kernels = model.backbone.compressive.weight.detach().numpy()[:SENSING_KERNELS, 0]
    trials = (example.read_picture().planes[0] for example in train[:KERNEL_TRIAL_PICTURES])
    kernel = best_kernel(kernels, trials) if recipe.sensing else None
    notes = json.dumps(asdict(ModelNotes(labels, LONG_SIDE, kernel)))
    path = out / SHIPPED_MODEL.name
    export_onnx(model, {"picture": (1, 3, 320, LONG_SIDE)}, ["cells"], path, {METADATA_KEY: notes})
    if not any(example.objects for example in held_out):
        return path, None
    return path, _calibrated_if_harmless(path, train, held_out)


def calibrated(path: Path, train: Sequence[Example]) -> onnx.ModelProto:
    """The file's model with the ranges from which the CPU derives INT8."""
    model, fit_in = read_model(path), open_model(path).fit
    spread = train[:: -(-len(train) // CALIBRATION_PICTURES)]
    calibrate(model, (fit_in(example.read_picture()).tensor for example in spread))
    return model


def _calibrated_if_harmless(
    path: Path, train: Sequence[Example], held_out: Sequence[Example]
) -> Accuracy:
    exact = score_detector(open_model(path), held_out, Backend.auto)
    trial = path.with_suffix(".partial")
    onnx.save(calibrated(path, train), trial)
    quick = score_detector(open_model(trial), held_out, Backend.onnxruntime)
    log.info("mAP is %.1f, and %.1f in INT8", exact.voc, quick.voc)
    if exact.voc - quick.voc >= MAX_INT8_LOSS:
        trial.unlink()
        return exact
    trial.replace(path)
    return quick
