"""`train decoder`: from video and stills to an operator and the ONNX files of both sizes."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import torch

from cloud.csvideonet.model import BEST, PARTS, part_path
from cloud.csvideonet.network import CsVideoNet
from cloud.csvideonet.shapes import CUE_CELL, CUES, MEMORY, MEMORY_CELL, MOMENTUM
from edge.ccn_yolo.model import read_sensing_kernel
from protocol.sensing import LEARNED_FILE, read_operator
from protocol.sensing.operators import Operator
from training.decoder.fit import fit
from training.decoder.footage import Footage
from training.decoder.operator import learn_operator
from training.export import export_onnx, load_weights
from training.run import Budget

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
    live = CsVideoNet(best=False)
    live.load_state_dict(model.state_dict(), strict=False)
    for part in PARTS:
        export_onnx(live.get_submodule(part), *signatures[part], part_path(folder, part))
        export_onnx(model.get_submodule(part), *signatures[part], part_path(folder / BEST, part))


def train_decoder(
    data: Sequence[Path], out: Path, budget: Budget, start: Path | None, detector: Path
) -> Path:
    """Fine-tuning keeps the operator that came with the weights, so old recordings gain too."""
    kernel = read_sensing_kernel(detector)
    torch.manual_seed(0)
    model = CsVideoNet(best=True)
    if start is not None:
        for part in PARTS:
            load_weights(model.get_submodule(part), part_path(start / BEST, part))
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
    model = fit(model, footage, read_operator(operator_path), kernel, out, budget, fresh=not start)
    export_decoder(model, out)
    return out
