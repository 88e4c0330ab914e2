"""`bench`."""

from enum import Enum
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Argument, Option

from benchmarks.setup import Setup
from benchmarks.sizes import Size
from protocol.errors import SparsecamError
from sparsecam.commands.entry import BackendOption
from trt_engines.backend import Backend


class Name(str, Enum):
    """Each is a module of this package with a `measure` function."""

    omp = "omp"
    encode = "encode"  # type: ignore[assignment]
    decode = "decode"
    detect = "detect"
    stages = "stages"
    pipeline = "pipeline"
    edge = "edge"
    cloud = "cloud"
    bytes = "bytes"
    objects = "objects"
    quality = "quality"
    gain = "gain"
    stills = "stills"
    sensing = "sensing"
    accuracy = "accuracy"
    search = "search"


_SPEED = list(Name)[: list(Name).index(Name.bytes)]
_NEEDS_DATA = {
    Name.quality: "a folder of clips",
    Name.stills: "a folder of images",
    Name.sensing: "a folder of images",
    Name.accuracy: "a VOC, COCO or YOLO folder",
}


def bench(
    names: Annotated[
        list[Name] | None,
        Argument(help="[default: those of speed, from omp to cloud]"),
    ] = None,
    data: Annotated[
        list[Path] | None,
        Option(
            metavar="PATH",
            exists=True,
            help="A clip or a folder; may be repeated. [default: the demo clip]",
        ),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print a list of rows.")] = False,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Write results.json and plots here.")
    ] = None,
    detector: Annotated[str | None, Option(metavar="PATH", help="A detector to measure.")] = None,
    weights: Annotated[Path | None, Option(metavar="DIR", help="Measure this CSVideoNet.")] = None,
    plot: Annotated[
        Path | None, Option(metavar="F.png", help="Draw to F.png, F-2.png and so on.")
    ] = None,
    best: Annotated[bool, Option("--best", help="Measure CSVideoNet's best size too.")] = False,
    paper: Annotated[
        Path | None, Option(metavar="DIR", help="Weights from `train decoder --preset paper`.")
    ] = None,
    only: Annotated[
        list[str] | None, Option(metavar="PATTERN", help="Only the cases that match, as 720p*.")
    ] = None,
    size: Annotated[
        list[str] | None,
        Option(
            metavar="720p|WxH",
            help="For stages, edge and cloud; may be repeated. [default: 160x160 to 4k]",
        ),
    ] = None,
    cameras: Annotated[
        list[int] | None,
        Option(
            metavar="N",
            min=1,
            max=256,
            help="A count for edge and cloud; may be repeated. [default: search 1 to 16]",
        ),
    ] = None,
    fps: Annotated[
        int, Option(metavar="N", min=1, max=240, help="The cameras' frame rate.")
    ] = Setup.fps,
    detect_every: Annotated[
        int, Option(metavar="N", min=1, help="Cameras detect on every Nth frame.")
    ] = Setup.detect_every,
    seconds: Annotated[
        float, Option(metavar="S", help="How long a trial of cameras lasts.")
    ] = Setup.seconds,
    backend: BackendOption = Backend.auto,
) -> None:
    """Measure speed, bytes and quality, and how many cameras this machine carries."""
    from benchmarks.session import run

    for name in names or ():
        if name in _NEEDS_DATA and not data:
            raise SparsecamError(f"`bench {name.value}` needs --data with {_NEEDS_DATA[name]}")
    with TemporaryDirectory(prefix="sparsecam-bench-") as workspace:
        setup = Setup(
            data or [],
            detector,
            weights,
            backend,
            plot,
            best,
            paper,
            only or [],
            sizes=[Size.named(each) for each in size or ()],
            cameras=sorted(set(cameras or ())),
            fps=fps,
            detect_every=detect_every,
            seconds=seconds,
            workspace=Path(workspace),
        )
        run([name.value for name in dict.fromkeys(names or _SPEED)], setup, out, as_json)
