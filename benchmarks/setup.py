"""What a benchmark is asked to measure."""

from dataclasses import dataclass
from pathlib import Path

from cloud.options import DecoderName, DecoderOptions
from sparsecam import DEMO_CLIP
from trt_engines.backend import Backend


@dataclass(frozen=True)
class Setup:
    data: list[Path]
    detector: str | None
    weights: Path | None
    backend: Backend
    plot: Path | None = None

    @property
    def clips(self) -> list[Path]:
        """The files given, and those directly inside the folders given."""
        listed = (sorted(path.iterdir()) if path.is_dir() else [path] for path in self.data)
        files = [path for paths in listed for path in paths if not path.name.startswith(".")]
        return files if self.data else [DEMO_CLIP]

    def decoding(self, name: DecoderName = DecoderName.csvideonet) -> DecoderOptions:
        return DecoderOptions(name, self.weights if name == DecoderName.csvideonet else None)
