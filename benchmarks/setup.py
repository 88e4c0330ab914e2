"""What a benchmark is asked to measure."""

import logging
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from benchmarks.sizes import DEFAULT_SIZES, Size
from cloud.options import DecoderName, DecoderOptions
from edge.options import NO_DETECTOR, EdgeOptions
from protocol.errors import SparsecamError
from sparsecam import DEMO_CLIP
from trt_engines.backend import Backend

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Setup:
    data: list[Path]
    detector: str | None
    weights: Path | None
    backend: Backend
    plot: Path | None = None
    best: bool = False
    paper: Path | None = None
    only: list[str] = field(default_factory=list)
    sizes: list[Size] = field(default_factory=list)
    cameras: list[int] = field(default_factory=list)
    fps: int = 25
    detect_every: int = 5
    seconds: float = 3
    workspace: Path = Path()  # for stores, spools and clips; whoever gives it removes it
    _plots: list[Path] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        if not self.clips:
            raise SparsecamError("--data holds no files")
        if not 0.1 <= self.seconds <= 600:
            raise SparsecamError(f"--seconds must be from 0.1 to 600, not {self.seconds}")

    @property
    def chosen_sizes(self) -> list[Size]:
        """From the smallest up."""
        return sorted(set(self.sizes or DEFAULT_SIZES), key=lambda size: size.pixels)

    @property
    def interval_us(self) -> int:
        return round(1e6 / self.fps)

    @property
    def clips(self) -> list[Path]:
        """The files given, and those directly inside the folders given."""
        listed = (sorted(path.iterdir()) if path.is_dir() else [path] for path in self.data)
        files = [path for paths in listed for path in paths if not path.name.startswith(".")]
        return files if self.data else [DEMO_CLIP]

    def wants(self, case: str) -> bool:
        return not self.only or any(fnmatchcase(case, pattern) for pattern in self.only)

    def sending(self) -> EdgeOptions:
        return EdgeOptions(detector=self.detector, detect_every=self.detect_every)

    def run_arguments(self) -> list[str]:
        """The same detector, weights and back end for `sparsecam run`, in any folder."""
        detector = self.detector
        if detector and detector != NO_DETECTOR:
            detector = str(Path(detector).resolve())
        weights = self.weights and self.weights.resolve()
        values = {"detector": detector, "weights": weights, "backend": self.backend.value}
        return [f"--{name}={value}" for name, value in values.items() if value]

    def decoding(self, name: DecoderName = DecoderName.csvideonet) -> DecoderOptions:
        return DecoderOptions(name, self.weights if name == DecoderName.csvideonet else None)

    def networks(self) -> dict[str, DecoderOptions]:
        """The sizes of CSVideoNet to measure, by name."""
        best = {"best": DecoderOptions(weights=self.weights, best=True)} if self.best else {}
        return {"csvideonet": self.decoding(), **best}

    def next_plot(self) -> Path:
        """F.png, then F-2.png and so on."""
        assert self.plot is not None
        number = len(self._plots) + 1
        path = self.plot.with_stem(f"{self.plot.stem}-{number}") if number > 1 else self.plot
        self._plots.append(path)
        log.info("drawing %s", path)
        return path
