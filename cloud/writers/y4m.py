"""Y4M: the exact planes, uncompressed, at one size and a constant rate."""

from __future__ import annotations

from typing import BinaryIO

import numpy as np

from cloud.writers.video_file import VideoFileWriter, frame_rate
from protocol.errors import SparsecamError
from protocol.pictures import Frame, PictureFormat


class Y4mWriter(VideoFileWriter):
    _output: BinaryIO
    _layout: str

    def _write(self, frame: Frame) -> None:
        form = frame.picture.format
        if not self._frames_written:
            self._output = self._resources.enter_context(self._file.temporary.open("wb"))
            self._output.write(_header(form, self._frame_interval_us))
            self._layout = _layout(form)
        elif _layout(form) != self._layout:
            raise SparsecamError(
                f"cannot write {self.path}: frame {self._frames_written} changes from "
                f"{self._layout} to {_layout(form)}, which Y4M cannot hold; use --frames"
            )
        self._output.write(b"FRAME\n")
        for plane in frame.picture.planes:
            self._output.write(np.ascontiguousarray(plane).data)

    def _finish(self) -> None:
        self._output.flush()


def _layout(form: PictureFormat) -> str:
    """What the header fixes for the whole file, in words."""
    levels = "full" if form.full_range else "limited"
    return f"{form.width}x{form.height} {levels}-range {'grey' if form.gray else 'colour'}"


def _header(form: PictureFormat, interval_us: int) -> bytes:
    rate = frame_rate(interval_us)
    return (
        f"YUV4MPEG2 W{form.width} H{form.height} F{rate.numerator}:{rate.denominator} Ip "
        f"A{form.pixel_aspect[0]}:{form.pixel_aspect[1]} C{'mono' if form.gray else '420jpeg'} "
        f"XCOLORRANGE={'FULL' if form.full_range else 'LIMITED'}\n"
    ).encode()
