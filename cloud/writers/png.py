"""One numbered PNG per frame, each at its own size."""

from __future__ import annotations

from pathlib import Path

import cv2

from cloud.writers.files import StagedFile, staged, write_errors
from protocol.colour import to_rgb
from protocol.errors import SparsecamError
from protocol.pictures import Frame


def png_name(number: int) -> str:
    return f"{number:06d}.png"


class PngWriter:
    """Writes 000000.png onwards into `folder`, which it creates if need be."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self._next = 0
        with write_errors(self.folder):
            if self.folder.is_file():
                raise SparsecamError(f"cannot write PNGs into {self.folder}: it is a file")
            self.folder.mkdir(parents=True, exist_ok=True)
            StagedFile(self._next_path()).discard()  # an unwritable folder fails now
            if any(_is_numbered_png(path) for path in self.folder.iterdir()):
                raise SparsecamError(
                    f"{self.folder} already holds numbered PNGs: remove them or name another folder"
                )

    def write(self, frame: Frame, number: int | None = None) -> None:
        """A `number` skips those of frames that are missing."""
        self._next = self._next if number is None else number
        picture = frame.picture
        if picture.format.gray:
            _, png = cv2.imencode(".png", picture.planes[0])
        else:
            _, png = cv2.imencode(".png", cv2.cvtColor(to_rgb(picture), cv2.COLOR_RGB2BGR))
        # It replaces nothing, and a sync per frame is slow.
        with staged(self._next_path(), durable=False) as file:
            file.write_bytes(png.data)
        self._next += 1

    def __enter__(self) -> PngWriter:
        return self

    def __exit__(self, *exception: object) -> None:
        """Every PNG is already complete."""

    def _next_path(self) -> Path:
        return self.folder / png_name(self._next)


def _is_numbered_png(path: Path) -> bool:
    return path.suffix.lower() == ".png" and path.stem.isdecimal()
