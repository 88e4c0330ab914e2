"""A container's video track, whether in a file or from a camera: its pictures and stamps."""

from __future__ import annotations

from dataclasses import replace
from fractions import Fraction
from typing import Any

import av
from av.container import Flags, InputContainer
from av.stream import Disposition
from av.video.reformatter import VideoReformatter

from edge.sources.conversion import to_picture
from edge.sources.orientation import upright
from protocol.errors import SparsecamError
from protocol.pictures import Picture, PictureFormat

# FFmpeg renders text files as video through these.
_TEXT_CODECS = {"ansi", "bintext", "idf", "xbin"}
# For `av.open`. Before 19, which needs Python 3.11, PyAV refuses a title that is not UTF-8.
ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__ < "19" else {}


class VideoTrack:
    """The largest video in the container. Errors call the container `name`."""

    def __init__(self, container: InputContainer, name: str, gray: bool) -> None:
        # PyAV asks FFmpeg to invent missing times, which come out of order among B-frames.
        container.flags &= ~Flags.gen_pts.value  # type: ignore[operator]
        self.stream = _video_stream(container, name)
        # With frame threads, an error near the end of a file takes good frames with it; with slice
        # threads, H.264 damage goes unrepaired and unreported.
        self.stream.codec_context.thread_count = 1
        self._gray = gray
        self._reformatter = VideoReformatter()

    def picture(self, frame: av.VideoFrame) -> Picture:
        picture = to_picture(frame, self._reformatter, self._gray)
        # A camera may not state its aspect until its first key frame.
        aspect = self.stream.sample_aspect_ratio or self.stream.codec_context.sample_aspect_ratio
        if aspect:
            stated = Fraction(aspect.numerator, aspect.denominator)
            sane = min(max(stated, Fraction(1, 64)), Fraction(64))
            pixel_aspect = sane.limit_denominator(1000).as_integer_ratio()
            picture = Picture(replace(picture.format, pixel_aspect=pixel_aspect), picture.planes)
        return upright(picture, frame)

    def stamp_us(self, frame: av.VideoFrame) -> int | None:
        # AVI stores decoding times only.
        ticks = frame.dts if frame.pts is None else frame.pts
        if ticks is None or not self.stream.time_base:
            return None
        return round(ticks * self.stream.time_base * 1_000_000)


def _video_stream(container: InputContainer, name: str) -> av.VideoStream:
    videos = [
        stream
        for stream in container.streams.video
        if Disposition.attached_pic not in stream.disposition
    ]
    if not videos:
        content = "holds sound only" if container.streams.audio else "has no video track"
        raise SparsecamError(f"{name} is not a video: it {content}")
    decodable = [stream for stream in videos if stream.codec_context is not None]
    if not decodable:
        raise SparsecamError(f"{name} uses a video codec that FFmpeg cannot decode")
    stream = max(decodable, key=lambda each: each.codec_context.width * each.codec_context.height)
    codec = stream.codec_context
    if codec.name in _TEXT_CODECS:
        raise SparsecamError(f"{name} is not a video: it holds text")
    if codec.width and codec.height:
        PictureFormat(codec.width, codec.height)  # refuses a huge picture before decoding it
    return stream
