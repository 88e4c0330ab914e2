"""`train detector` and `train decoder`."""

from dataclasses import asdict
from enum import Enum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from protocol.errors import SparsecamError
from sparsecam.extras import has_extra

app = Typer(help="Train the networks, on a GPU if torch sees one.", no_args_is_help=True)

Out = Annotated[Path, Option(metavar="DIR", help="Gets the weights. A run resumes from here.")]
Minutes = Annotated[float, Option(min=0.001, help="Training time in all, over restarts.")]
Steps = Annotated[int | None, Option(min=1, help="Train this many steps, however long they take.")]
Start = Annotated[
    str | None, Option("--from", metavar="PATH|shipped", help="Fine-tune these weights.")
]


class Preset(str, Enum):
    sparsecam = "sparsecam"
    paper = "paper"


def _start(option: str | None, shipped: Path) -> Path | None:
    return None if option is None else shipped if option == "shipped" else Path(option)


def _require_extra() -> None:
    if not has_extra("train"):
        raise SparsecamError("training needs the train extra: pip install '.[train]' in a checkout")


@app.command()
def detector(
    data: Annotated[
        list[Path], Argument(exists=True, file_okay=False, help="VOC, COCO or YOLO folders.")
    ],
    out: Out = Path("runs/detector"),
    minutes: Minutes = 110,
    steps: Steps = None,
    start: Start = None,
    backbone: Annotated[
        Path | None,
        Option(metavar="FILE", exists=True, help="timm's safetensors file. [default: download it]"),
    ] = None,
    teacher: Annotated[
        Path | None,
        Option(metavar="FILE", exists=True, help="A YOLOX or YOLOv8 ONNX file to learn from."),
    ] = None,
    hold_out: Annotated[
        float,
        Option(min=0, max=0.5, help="The share to score on, if no part is for that."),
    ] = 0.05,
    sensing: Annotated[bool, Option(help="Keep three first-layer kernels for sensing.")] = True,
) -> None:
    """Train CCN-YOLO on the classes that the folders have, and score it."""
    _require_extra()
    from edge.ccn_yolo.model import SHIPPED_MODEL
    from training.detector.recipe import Recipe, train_detector
    from training.run import Budget, claim_folder

    recipe = Recipe(_start(start, SHIPPED_MODEL), backbone, teacher, hold_out, sensing)
    claim_folder(out, data=data, **asdict(recipe))
    path, accuracy = train_detector(data, out, Budget(minutes, steps), recipe)
    if accuracy:
        print(f"On held-out pictures: VOC mAP {accuracy.voc:.1f}, COCO AP {accuracy.coco:.1f}")
        for label, precision in accuracy.voc_by_class.items():
            print(f"{precision:6.1f}  {label}")
    print(f"Use it with --detector {path}")


@app.command()
def decoder(
    data: Annotated[
        list[Path], Argument(exists=True, file_okay=False, help="Folders of videos or stills.")
    ],
    out: Out = Path("runs/decoder"),
    minutes: Minutes = 100,
    steps: Steps = None,
    start: Start = None,
    detector: Annotated[
        str | None, Option(metavar="PATH", help="The detector whose ccn kernel to train for.")
    ] = None,
    preset: Annotated[
        Preset, Option(help="Our network, or the paper's own as a baseline.")
    ] = Preset.sparsecam,
) -> None:
    """Learn the sensing operator, then train CSVideoNet."""
    _require_extra()
    from training.run import claim_folder

    claim_folder(out, data=data, start=start, detector=detector, preset=preset)
    if preset == Preset.paper:
        if start or detector:
            raise SparsecamError("--preset paper takes neither --from nor --detector")
        _paper_decoder(data, out, minutes, steps)
        return
    from cloud.csvideonet.model import SHIPPED_WEIGHTS
    from edge.ccn_yolo.model import model_path
    from protocol.sensing import LEARNED_FILE
    from training.decoder.recipe import train_decoder
    from training.run import Budget

    folder = train_decoder(
        data, out, Budget(minutes, steps), _start(start, SHIPPED_WEIGHTS), model_path(detector)
    )
    print(
        f"Use it with --weights {folder}, and at the edge --operator {folder / LEARNED_FILE.name}"
    )


def _paper_decoder(data: list[Path], out: Path, minutes: float, steps: int | None) -> None:
    from training.decoder.footage import Footage
    from training.decoder.paper import train_paper_model
    from training.run import Budget

    train_paper_model(Footage(data), out, Budget(minutes, steps))
    print(f"Use it with --weights {out}, and at the edge --sensing bernoulli and --cr")


@app.command(hidden=True)
def baselines(
    data: Annotated[list[Path], Argument(exists=True, file_okay=False)],
    detector: Annotated[Path, Option(exists=True, help="One trained with --no-sensing.")],
    out: Annotated[Path, Option()],
) -> None:
    """Learn the operator files of plain-kernel and adagio sensing. For maintainers."""
    _require_extra()
    from training.baselines import learn_baselines
    from training.decoder.footage import Footage

    learn_baselines(Footage(data), detector, out)


@app.command(hidden=True)
def tables(
    clips: Annotated[list[Path], Argument(exists=True)], out: Annotated[Path, Option()]
) -> None:
    """Count the codec's entropy tables. For maintainers: new tables are a new format."""
    from training.tables import learn_tables

    learn_tables(clips, out)
