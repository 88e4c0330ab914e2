"""MP4 that browsers play: H.264 4:2:0, index first, each frame at its own time."""

from __future__ import annotations

from collections import deque
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorRange

from cloud.writers.fitting import fit
from cloud.writers.video_file import VideoFileWriter, frame_rate
from protocol.pictures import Frame, Picture, PictureFormat

_TICKS_PER_SECOND = 90_000  # MP4 durations have 32 bits: at this rate a frame can last for hours
_KEY_FRAME_INTERVAL_US = 4_000_000  # bounds the work of a seek
# About 47 dB at half the CPU time of the next preset. It has no B-frames, with which an MP4 of
# varying rate would state a wrong duration. A constant quantiser spares x264 its look-ahead.
_X264_OPTIONS = {"preset": "ultrafast", "tune": "zerolatency", "qp": "17"}
# Code points of ITU-T H.273. Pictures carry no primaries; BT.709's are sRGB's too.
_MATRIX_CODES = {"bt709": 1, "bt601": 6}
_BT709 = 1


class Mp4Writer(VideoFileWriter):
    """The first picture sets the format of the file, and its time becomes 0."""

    _container: OutputContainer
    _stream: av.VideoStream
    _format: PictureFormat
    _start_us: int
    _recent_ticks: deque[int]

    def _write(self, frame: Frame) -> None:
        if not self._frames_written:
            self._start(frame)
        ticks = _ticks(frame.time_us - self._start_us)
        if self._recent_ticks:
            ticks = max(ticks, self._recent_ticks[-1] + 1)
        self._recent_ticks.append(ticks)
        padded = padded_frame(fit(frame.picture, self._format))
        padded.pts = ticks
        self._encode(padded)

    def _finish(self) -> None:
        self._encode(None)

    def _start(self, first: Frame) -> None:
        self._format = form = replace(first.picture.format, gray=False)
        self._start_us = first.time_us
        self._recent_ticks = deque(maxlen=3)
        self._container = self._resources.enter_context(
            av.open(str(self._file.temporary), "w", "mp4", options={"movflags": "+faststart"})
        )
        self._stream = self._container.add_stream(
            "libx264", frame_rate(self._frame_interval_us), options=dict(_X264_OPTIONS)
        )
        codec = self._stream.codec_context
        codec.time_base = self._stream.time_base = Fraction(1, _TICKS_PER_SECOND)
        codec.width, codec.height = form.width + form.width % 2, form.height + form.height % 2
        codec.pix_fmt = "yuv420p"
        codec.sample_aspect_ratio = Fraction(*form.pixel_aspect)
        codec.color_range = ColorRange.JPEG if form.full_range else ColorRange.MPEG
        codec.colorspace = _MATRIX_CODES[form.matrix]
        codec.color_primaries = codec.color_trc = _BT709
        codec.gop_size = max(1, _KEY_FRAME_INTERVAL_US // self._frame_interval_us)
        codec.thread_count = 1  # the networks need the other cores

    def _encode(self, frame: av.VideoFrame | None) -> None:
        # The muxer times each frame by the next, so this duration counts for the last one only.
        # Of two recent steps the shorter is taken, lest a pause be repeated.
        steps = [later - earlier for earlier, later in pairwise(self._recent_ticks)]
        duration = min(steps) if len(steps) == 2 else _ticks(self._frame_interval_us)
        for packet in self._stream.encode(frame):
            packet.duration = duration
            self._container.mux(packet)


def _ticks(time_us: int) -> int:
    return round(time_us * _TICKS_PER_SECOND / 1_000_000)


def padded_frame(picture: Picture) -> av.VideoFrame:
    """H.264 4:2:0 needs even sides, so an odd one repeats its last row or column."""
    height, width = picture.format.height, picture.format.width
    frame = av.VideoFrame(width + width % 2, height + height % 2, "yuv420p")
    for plane, target in zip(picture.planes, frame.planes, strict=True):
        rows = np.frombuffer(memoryview(target), np.uint8).reshape(target.height, -1)
        plane_height, plane_width = plane.shape
        rows[:plane_height, :plane_width] = plane
        rows[:plane_height, plane_width : target.width] = plane[:, -1:]
        rows[plane_height:] = rows[plane_height - 1]
    return frame
