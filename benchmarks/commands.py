"""`bench`."""

import json
from enum import Enum
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from benchmarks.setup import Setup
from protocol.errors import SparsecamError
from sparsecam.commands.entry import BackendOption
from trt_engines.backend import Backend


class Name(str, Enum):
    """Each is a module of this package with a `measure` function."""

    bytes = "bytes"
    objects = "objects"
    encode = "encode"  # type: ignore[assignment]
    decode = "decode"
    detect = "detect"
    pipeline = "pipeline"
    quality = "quality"
    gain = "gain"
    stills = "stills"
    sensing = "sensing"
    accuracy = "accuracy"
    search = "search"


_NEEDS_DATA = {
    Name.quality: "a folder of clips",
    Name.stills: "a folder of images",
    Name.sensing: "a folder of images",
    Name.accuracy: "a VOC, COCO or YOLO folder",
}


def bench(
    names: Annotated[
        list[Name] | None, Argument(help="[default: all that need no data, but search]")
    ] = None,
    data: Annotated[
        list[Path] | None,
        Option(metavar="PATH", exists=True, help="A clip or a folder; may be repeated."),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print a list of rows.")] = False,
    detector: Annotated[str | None, Option(metavar="PATH", help="A detector to measure.")] = None,
    weights: Annotated[Path | None, Option(metavar="DIR", help="Measure this CSVideoNet.")] = None,
    plot: Annotated[
        Path | None, Option(metavar="F.png", help="Draw bytes, quality or sensing.")
    ] = None,
    best: Annotated[bool, Option("--best", help="Measure CSVideoNet's best size too.")] = False,
    paper: Annotated[
        Path | None, Option(metavar="DIR", help="Weights from `train decoder --preset paper`.")
    ] = None,
    only: Annotated[
        list[str] | None,
        Option(metavar="PATTERN", help="Of quality, gain, stills or sensing, only these cases."),
    ] = None,
    backend: BackendOption = Backend.auto,
) -> None:
    """Measure quality, bytes and speed. Without --data, on the demo clip."""
    from benchmarks.rows import print_table

    names = names or [name for name in Name if name not in (*_NEEDS_DATA, Name.search)]
    for name in names:
        if name in _NEEDS_DATA and not data:
            raise SparsecamError(f"`bench {name.value}` needs --data with {_NEEDS_DATA[name]}")
    if plot and not find_spec("matplotlib"):
        raise SparsecamError("--plot needs matplotlib: pip install matplotlib")
    setup = Setup(data or [], detector, weights, backend, plot, best, paper, only or [])
    rows = [
        (name.value, row)
        for name in names
        for row in import_module(f"benchmarks.{name.value}").measure(setup)
    ]
    if as_json:
        print(json.dumps([row.as_json(name) for name, row in rows], indent=1))
    else:
        print_table(rows)
