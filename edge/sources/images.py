"""Reads still images as the frames of a video."""

from __future__ import annotations

import os
import re
from collections.abc import Generator
from pathlib import Path

import cv2
import numpy as np

from edge.sources.conversion import opencv_picture
from edge.sources.source import DEFAULT_INTERVAL_US
from protocol.errors import SparsecamError
from protocol.pictures import Frame, Picture

IMAGE_SUFFIXES = (
    ".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".jp2",
    ".pbm", ".pgm", ".ppm", ".pnm",
)  # fmt: skip
_MAX_NAMES_REPORTED = 5
# Binary PGM and PPM: width, height, and the value of white, which OpenCV ignores.
_PNM_HEADER = re.compile(rb"P[56](?:(?:\s|#[^\n]*\n)+([0-9]{1,5})){3}\s")


def list_images(folder: Path) -> list[Path]:
    """The folder's own images, hidden ones aside, with frame2 before frame10."""
    with os.scandir(folder) as entries:
        names = [
            entry.name
            for entry in entries
            if entry.name.lower().endswith(IMAGE_SUFFIXES)
            and not entry.name.startswith(".")
            and not entry.is_dir()
        ]
    if not names:
        raise SparsecamError(f"{folder} holds no images ({' '.join(IMAGE_SUFFIXES)})")
    return [folder / name for name in sorted(names, key=_natural_order)]


class ImageReader:
    def __init__(self, paths: list[Path], gray: bool) -> None:
        self.frame_count: int | None = len(paths)
        self.frame_interval_us = DEFAULT_INTERVAL_US
        self._paths = paths
        self._gray = gray
        self._skipped: list[str] = []

    @property
    def damage(self) -> str | None:
        if not self._skipped:
            return None
        names = ", ".join(self._skipped[:_MAX_NAMES_REPORTED])
        more = ", ..." if len(self._skipped) > _MAX_NAMES_REPORTED else ""
        return (
            f"{len(self._skipped)} of {len(self._paths)} images could not be read and were "
            f"skipped: {names}{more}"
        )

    def frames(self) -> Generator[Frame, None, None]:
        time_us = 0
        for path in self._paths:
            try:
                picture = _read_image(path, self._gray)
            except SparsecamError as error:
                raise SparsecamError(f"{path}: {error}") from error
            except OSError:
                if len(self._paths) == 1:
                    raise
                picture = None
            if picture is None:
                self._skipped.append(path.name)
                continue
            yield Frame(picture, time_us)
            time_us += self.frame_interval_us

    def close(self) -> None:
        """No file stays open between frames."""


def _natural_order(name: str) -> tuple[list[int | str], str]:
    # Splitting on a group puts text at even places and digits at odd ones.
    parts = re.split(r"(\d+)", name.rpartition(".")[0].casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], name


def _read_image(path: Path, gray: bool) -> Picture | None:
    """None if the file is not an image that decodes."""
    content = path.read_bytes()
    try:
        pixels = _decoded(content)
    except cv2.error:
        return None
    return None if pixels is None else opencv_picture(np.asarray(pixels, np.uint8), gray)


def _decoded(content: bytes) -> cv2.typing.MatLike | None:
    encoded, pnm = np.frombuffer(content, np.uint8), _PNM_HEADER.match(content)
    if pnm is None:
        # This mode applies EXIF orientation, drops alpha, scales to 8 bits and leaves grey alone.
        return cv2.imdecode(encoded, cv2.IMREAD_ANYCOLOR)
    pixels = cv2.imdecode(encoded, cv2.IMREAD_UNCHANGED)
    return None if pixels is None else cv2.convertScaleAbs(pixels, alpha=255 / int(pnm[1]))
