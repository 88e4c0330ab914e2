"""The life cycle that the MP4 and Y4M writers share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from contextlib import ExitStack, suppress
from fractions import Fraction
from pathlib import Path
from typing import TypeVar

import av

from cloud.writers.files import StagedFile, write_errors
from protocol.errors import SparsecamError
from protocol.pictures import Frame

Writer = TypeVar("Writer", bound="VideoFileWriter")


class VideoFileWriter(ABC):
    """A context manager whose file appears when the block ends well, with at least one frame."""

    def __init__(self, path: str | Path, frame_interval_us: int) -> None:
        self.path = Path(path)
        self._frame_interval_us = frame_interval_us
        self._frames_written = 0
        self._broken = False
        self._resources = ExitStack()
        with write_errors(self.path):
            self._file = StagedFile(self.path)

    def write(self, frame: Frame) -> None:
        try:
            with write_errors(self.path):
                self._write(frame)
        except SparsecamError:
            self._broken = True
            raise
        self._frames_written += 1

    def __enter__(self: Writer) -> Writer:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *details: object) -> None:
        self.close(keep=error_type is None)

    def close(self, *, keep: bool = True) -> None:
        try:
            if keep and self._frames_written and not self._broken:
                with write_errors(self.path):
                    self._finish()
                    self._resources.close()
                    self._file.commit()
        finally:
            # Closing an abandoned file may fail as writing did, and must not hide that error.
            with suppress(OSError, av.FFmpegError):
                self._resources.close()
            self._file.discard()

    @abstractmethod
    def _write(self, frame: Frame) -> None:
        """Adds a frame to `_file.temporary`. What it opens belongs in `_resources`."""

    @abstractmethod
    def _finish(self) -> None:
        """Writes out whatever is held back."""


def frame_rate(interval_us: int) -> Fraction:
    """The whole or NTSC rate that rounds to this interval, or else its exact inverse."""
    exact = Fraction(1_000_000, interval_us)
    for rate in Fraction(round(exact)), Fraction(round(exact * 1001 / 1000) * 1000, 1001):
        if rate and round(1_000_000 / rate) == interval_us:
            return rate
    return exact
