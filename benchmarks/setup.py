"""What a benchmark is asked to measure."""

import itertools
import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from cloud.options import DecoderName, DecoderOptions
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
    _plot_numbers: Iterator[int] = field(default_factory=itertools.count, init=False)

    @property
    def clips(self) -> list[Path]:
        """The files given, and those directly inside the folders given."""
        listed = (sorted(path.iterdir()) if path.is_dir() else [path] for path in self.data)
        files = [path for paths in listed for path in paths if not path.name.startswith(".")]
        return files if self.data else [DEMO_CLIP]

    def wants(self, case: str) -> bool:
        return not self.only or any(fnmatchcase(case, pattern) for pattern in self.only)

    def decoding(self, name: DecoderName = DecoderName.csvideonet) -> DecoderOptions:
        return DecoderOptions(name, self.weights if name == DecoderName.csvideonet else None)

    def networks(self) -> dict[str, DecoderOptions]:
        """The sizes of CSVideoNet to measure, by name."""
        best = {"best": DecoderOptions(weights=self.weights, best=True)} if self.best else {}
        return {"csvideonet": self.decoding(), **best}

    def next_plot(self) -> Path:
        """F.png, then F-2.png and so on."""
        assert self.plot is not None
        number = next(self._plot_numbers) + 1
        path = self.plot.with_stem(f"{self.plot.stem}-{number}") if number > 1 else self.plot
        log.info("drawing %s", path)
        return path
