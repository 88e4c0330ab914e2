"""The options of an edge. Each field is also a command-line option, so this file stays light."""

from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Annotated

from typer import Option

from protocol.errors import SparsecamError

DEFAULT_QUALITY = 50
NO_DETECTOR = "none"


class Sensing(str, Enum):
    learned = "learned"
    ccn = "ccn"
    # The papers' baselines.
    plain_kernel = "plain-kernel"
    adagio = "adagio"
    random_convolution = "random-convolution"
    sparse = "sparse"
    gaussian = "gaussian"
    bernoulli = "bernoulli"


_SENSING_NAMES = ", ".join(sensing.value for sensing in Sensing)


@dataclass(frozen=True)
class EdgeOptions:
    camera: Annotated[str, Option(metavar="NAME", help="The camera's name in the store.")] = (
        "camera"
    )
    quality: Annotated[
        int | None,
        Option(min=1, max=100, help=f"Send what changed. The default mode, at {DEFAULT_QUALITY}."),
    ] = None
    bitrate: Annotated[
        str | None,
        Option(metavar="500k", help="Hold this many bits a second, or what the link carries."),
    ] = None
    background: Annotated[
        float, Option(help="How much coarser the picture may be outside detections: 1 to 8 times.")
    ] = 1
    cr: Annotated[
        int | None, Option(metavar="16|25|50|100", help="The CSVideoNet paper's fixed schedule.")
    ] = None
    rate: Annotated[
        float | None, Option(help="The CCN paper's schedule: measurements a pixel, in every frame.")
    ] = None
    sensing: Annotated[Sensing, Option(metavar="NAME", help=f"The operator: {_SENSING_NAMES}.")] = (
        Sensing.learned
    )
    operator: Annotated[
        str | None, Option(metavar="PATH", help="A learned operator from `train decoder`.")
    ] = None
    noise_snr: Annotated[
        float | None, Option(metavar="DB", help="Add sensor noise at this signal-to-noise ratio.")
    ] = None
    gray: Annotated[bool, Option("--gray", help="Send luma only.")] = False
    fast: Annotated[bool, Option("--fast", help="Do not pace a file at its frame rate.")] = False
    limit: Annotated[int | None, Option(min=1, help="Stop after this many frames.")] = None
    detector: Annotated[
        str | None,
        Option(
            metavar="PATH|none",
            help="An ONNX file from `train detector`, YOLOX or Ultralytics. [default: ours]",
        ),
    ] = None
    class_names: Annotated[
        Path | None,
        Option(metavar="FILE", exists=True, dir_okay=False, help="Its classes, one a line."),
    ] = None
    classes: Annotated[
        str | None, Option(metavar="person,car", help="Report only these classes.")
    ] = None
    detect_every: Annotated[int, Option(min=1, help="Detect on every Nth frame.")] = 1
    confidence: Annotated[float, Option(help="The lowest score that is reported.")] = 0.35

    @property
    def wanted_classes(self) -> list[str]:
        return [name.strip() for name in (self.classes or "").split(",") if name.strip()]

    def __post_init__(self) -> None:
        if self.detector == NO_DETECTOR and (self.classes or self.class_names):
            raise SparsecamError("--classes and --class-names need a detector")
        if [self.quality, self.bitrate, self.cr, self.rate].count(None) < 3:
            raise SparsecamError(
                "--quality, --bitrate, --cr and --rate are modes: give one at most"
            )
        if self.quality is not None and not 1 <= self.quality <= 100:
            raise SparsecamError(f"--quality must be from 1 to 100, not {self.quality}")
        if self.rate is not None and not 0 < self.rate <= 1:
            raise SparsecamError(f"--rate must be above 0 and at most 1, not {self.rate}")
        if not 1 <= self.background <= 8:
            raise SparsecamError(f"--background must be from 1 to 8, not {self.background}")
        if self.background != 1 and (self.detector == NO_DETECTOR or self.cr or self.rate):
            raise SparsecamError("--background needs a detector, and --quality or --bitrate")
        if self.noise_snr is not None and not 0 <= self.noise_snr <= 100:
            raise SparsecamError(f"--noise-snr must be from 0 to 100 dB, not {self.noise_snr}")
        if not 0 <= self.confidence <= 1:
            raise SparsecamError(f"--confidence must be from 0 to 1, not {self.confidence}")
        if self.operator is not None and self.sensing != Sensing.learned:
            raise SparsecamError("--operator goes with --sensing learned")
