"""`train decoder`: from video and stills to an operator and the ONNX files of both sizes."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from pathlib import Path

import torch

from cloud.csvideonet.model import BEST, PARTS, REFINER, part_path
from cloud.csvideonet.network import CsVideoNet, Refiner
from cloud.csvideonet.shapes import BLOCK_CUES, CUE_CELL, CUES, HALO, MEMORY, MEMORY_CELL, MOMENTUM
from edge.ccn_yolo.model import read_sensing_kernel
from protocol.codec.layout import LEARNED_BLOCK
from protocol.sensing import LEARNED_FILE, read_operator
from protocol.sensing.operators import Operator
from training.decoder.fit import fit
from training.decoder.footage import Footage
from training.decoder.operator import learn_operator
from training.decoder.refiner import fit_refiner
from training.export import export_onnx, load_weights
from training.run import Budget

LIVE_SHARE, BEST_SHARE, REFINER_SHARE = 0.35, 0.45, 0.2  # of the minutes
_EXAMPLE_SIDE = 160


def _shape(channels: int = 1, cell: int = 1) -> tuple[int, ...]:
    return (1, channels, _EXAMPLE_SIDE // cell, _EXAMPLE_SIDE // cell)


def export_decoder(model: CsVideoNet, folder: Path) -> None:
    cues = {"cues": _shape(CUES, CUE_CELL)}
    flow = {"flow": _shape(2, CUE_CELL), "momentum": _shape(MOMENTUM, CUE_CELL)}
    clues = dict.fromkeys(("guess", "residual", "rival"), _shape())
    estimates = dict.fromkeys(("past", "past_residual", "rival", "rival_residual"), _shape())
    memory = {"memory": _shape(MEMORY, MEMORY_CELL)}
    signatures = {
        "key": ({"linear": _shape()} | cues, ["picture"]),
        "motion": (clues | flow | cues, ["next_flow", "next_momentum"]),
        "synthesis": (estimates | memory | cues, ["picture", "next_memory"]),
    }
    for part in PARTS:
        export_onnx(model.get_submodule(part), *signatures[part], part_path(folder, part))


def export_refiner(refiner: Refiner, folder: Path) -> None:
    block, window = LEARNED_BLOCK, LEARNED_BLOCK + 2 * HALO
    inputs = {
        "window": (1, 1, window, window),
        "history": (1, 2, block, block),
        "cues": (1, BLOCK_CUES, 1, 1),
    }
    export_onnx(refiner, inputs, ["correction"], part_path(folder, REFINER), any_size=False)


def train_decoder(
    data: Sequence[Path], out: Path, budget: Budget, start: Path | None, detector: Path
) -> Path:
    """Fine-tuning keeps the operator that came with the weights, so old recordings gain too."""
    kernel = read_sensing_kernel(detector)
    torch.manual_seed(0)
    sizes, refiner = {Path(): CsVideoNet(best=False), Path(BEST): CsVideoNet(best=True)}, Refiner()
    if start is not None:
        load_weights(refiner, part_path(start, REFINER))
        for (size, model), part in product(sizes.items(), PARTS):
            load_weights(model.get_submodule(part), part_path(start / size, part))
    footage = Footage(data)

    operator_path = out / LEARNED_FILE.name
    if not operator_path.exists():
        if start is None:
            operator: Operator = learn_operator(footage)
        else:
            beside = start / LEARNED_FILE.name
            operator = read_operator(beside if beside.exists() else LEARNED_FILE)
        out.mkdir(parents=True, exist_ok=True)
        operator_path.write_bytes(operator.to_bytes())
    operator = read_operator(operator_path)

    def share(of_minutes: float) -> Budget:
        return Budget(budget.minutes * of_minutes, budget.steps)

    for size, model in sizes.items():
        for_size = share(BEST_SHARE if model.best else LIVE_SHARE)
        fit(model, footage, operator, kernel, out / size, for_size, fresh=not start)
        export_decoder(model, out / size)
    fit_refiner(refiner, footage, operator, out / REFINER, share(REFINER_SHARE), fresh=not start)
    export_refiner(refiner, out)
    return out
