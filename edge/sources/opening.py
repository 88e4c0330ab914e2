"""From what the user typed to the reader for it."""

from __future__ import annotations

import re
import stat
from pathlib import Path

from edge.sources.images import IMAGE_SUFFIXES, ImageReader, list_images
from edge.sources.source import Reader, Source
from edge.sources.video import VideoReader
from protocol.errors import SparsecamError

_EXPECTED = "give a video file, an image or a folder of images"


def open_source(source: str, *, gray: bool = False, timeout_s: float = 10) -> Source:
    """Opens a video file, an image or a folder of images. `gray` keeps luma alone."""
    if not source:
        raise SparsecamError(f"the source's name is empty: {_EXPECTED}")
    if url := re.match(r"\s*([a-z][a-z0-9+.-]*://)", source, re.IGNORECASE):
        # The rest of a URL may hold a password.
        raise SparsecamError(f"{url[1]} sources are not supported yet: {_EXPECTED}")
    try:
        return Source(source, _reader_for(Path(source), gray))
    except OSError as error:
        raise SparsecamError(f"cannot read {source}: {error.strerror}") from error


def _reader_for(path: Path, gray: bool) -> Reader:
    status = path.stat()
    if stat.S_ISDIR(status.st_mode):
        return ImageReader(list_images(path), gray)
    if not stat.S_ISREG(status.st_mode):
        raise SparsecamError(f"{path} is a device or a pipe, not supported yet: {_EXPECTED}")
    if status.st_size == 0:
        raise SparsecamError(f"{path} is empty")
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return ImageReader([path], gray)
    return VideoReader(path, gray)
