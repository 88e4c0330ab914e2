"""`train detector` and `train decoder`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from protocol.errors import SparsecamError

app = Typer(help="Train the networks, on a GPU if torch sees one.", no_args_is_help=True)

Out = Annotated[Path, Option(metavar="DIR", help="Gets the weights. A run resumes from here.")]
Minutes = Annotated[float, Option(min=0.001, help="Training time in all, over restarts.")]
Start = Annotated[
    Path | None, Option("--from", metavar="PATH", exists=True, help="Fine-tune these weights.")
]


def _require_extra() -> None:
    if not all(map(find_spec, ("torch", "safetensors", "huggingface_hub"))):
        raise SparsecamError("training needs the train extra: pip install '.[train]' in a checkout")


@app.command()
def detector(
    data: Annotated[list[Path], Argument(exists=True, file_okay=False, help="VOC folders.")],
    out: Out = Path("runs/detector"),
    minutes: Minutes = 110,
    start: Start = None,
    backbone: Annotated[
        Path | None,
        Option(metavar="FILE", exists=True, help="timm's safetensors file. [default: download it]"),
    ] = None,
) -> None:
    """Train CCN-YOLO on the trainval lists of the folders."""
    _require_extra()
    from training.detector.recipe import train_detector

    print(f"Use it with --detector {train_detector(data, out, minutes, start, backbone)}")


@app.command()
def decoder(
    data: Annotated[
        list[Path], Argument(exists=True, file_okay=False, help="Folders of videos or stills.")
    ],
    out: Out = Path("runs/decoder"),
    minutes: Minutes = 100,
    start: Start = None,
    detector: Annotated[
        str | None, Option(metavar="PATH", help="The detector whose ccn kernel to train for.")
    ] = None,
) -> None:
    """Learn the sensing operator, then train CSVideoNet."""
    _require_extra()
    from edge.ccn_yolo.model import model_path
    from protocol.sensing import LEARNED_FILE
    from training.decoder.recipe import train_decoder

    folder = train_decoder(data, out, minutes, start, model_path(detector))
    print(
        f"Use it with --weights {folder}, and at the edge --operator {folder / LEARNED_FILE.name}"
    )


@app.command(hidden=True)
def tables(
    clips: Annotated[list[Path], Argument(exists=True)], out: Annotated[Path, Option()]
) -> None:
    """Count the codec's entropy tables. For maintainers: new tables are a new format."""
    from training.tables import learn_tables

    learn_tables(clips, out)
