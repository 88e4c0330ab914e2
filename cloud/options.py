"""How a cloud reconstructs. Each field is also a command-line option, so this file stays light."""

from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Annotated

from typer import Option

from protocol.errors import SparsecamError


class DecoderName(str, Enum):
    csvideonet = "csvideonet"
    omp = "omp"
    linear = "linear"
    none = "none"


@dataclass(frozen=True)
class DecoderOptions:
    decoder: Annotated[DecoderName, Option(help="What reconstructs; none only stores.")] = (
        DecoderName.csvideonet
    )
    weights: Annotated[
        Path | None, Option(metavar="DIR", help="CSVideoNet weights from `train decoder`.")
    ] = None
    best: Annotated[
        bool, Option("--best", help="The larger CSVideoNet, in four views: sharper, far slower.")
    ] = False
    textbook_omp: Annotated[
        bool, Option("--textbook-omp", help="Plain OMP on wavelets, as in the CCN paper.")
    ] = False

    def __post_init__(self) -> None:
        if (self.weights or self.best) and self.decoder != DecoderName.csvideonet:
            raise SparsecamError("--weights and --best go with --decoder csvideonet")
        if self.textbook_omp and self.decoder != DecoderName.omp:
            raise SparsecamError("--textbook-omp goes with --decoder omp")
