"""Reads a local video file, and as much as possible of a damaged one."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from contextlib import ExitStack
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import BinaryIO

import av
from av.container import Flags, InputContainer
from av.stream import Disposition
from av.video.reformatter import VideoReformatter

from edge.sources.conversion import to_picture
from edge.sources.orientation import upright
from edge.sources.source import DEFAULT_INTERVAL_US
from edge.sources.timeline import rising_times
from protocol.errors import SparsecamError
from protocol.pictures import Frame, Picture, PictureFormat

# FFmpeg renders text files as video through these.
_TEXT_CODECS = {"ansi", "bintext", "idf", "xbin"}
# Other containers estimate their duration from what is there, so it proves nothing.
_CONTAINERS_STATING_DURATION = {"matroska", "mp4"}
_DURATION_SLACK_S = 0.1


class VideoReader:
    def __init__(self, path: Path, gray: bool) -> None:
        with ExitStack() as resources:
            file = resources.enter_context(path.open("rb"))
            self._container = resources.enter_context(_open_container(file, path))
            self._stream = _video_stream(self._container, path)
            self._resources = resources.pop_all()
        # With frame threads, an error near the end of a file takes good frames with it; with slice
        # threads, H.264 damage goes unrepaired and unreported.
        self._stream.codec_context.thread_count = 1
        self._gray = gray
        self._reformatter = VideoReformatter()
        self._faulty = False
        self._ending: str | None = None

        rate = self._stream.guessed_rate or self._stream.average_rate
        self.frame_interval_us = max(1, round(1_000_000 / rate)) if rate else DEFAULT_INTERVAL_US
        frames_in_duration = round((self._container.duration or 0) / self.frame_interval_us)
        self.frame_count = self._stream.frames or frames_in_duration or None

    @property
    def damage(self) -> str | None:
        cause = self._ending or ("parts are damaged or cut off" if self._faulty else None)
        return cause and f"{cause}; every frame that decodes is kept"

    def frames(self) -> Generator[Frame, None, None]:
        stamped = ((self._picture(frame), self._stamp_us(frame)) for frame in self._decode())
        for picture, time_us in rising_times(stamped, self.frame_interval_us):
            yield Frame(picture, time_us)

    def close(self) -> None:
        self._resources.close()

    def _decode(self) -> Iterator[av.VideoFrame]:
        for packet in self._packets():
            try:
                frames = self._stream.decode(packet)
            except av.FFmpegError:
                self._faulty = True
                continue
            self._faulty |= any(frame.is_corrupt for frame in frames)
            yield from frames

    def _packets(self) -> Iterator[av.Packet | None]:
        """The video's packets, then None, which drains the decoder."""
        end_s = 0.0
        try:
            # The stated duration covers every track, and sound may outlast the pictures.
            for packet in self._container.demux():
                if packet.pts is not None and packet.time_base:
                    packet_end = (packet.pts + (packet.duration or 0)) * packet.time_base
                    end_s = max(end_s, float(packet_end))
                if packet.size and packet.stream.index == self._stream.index:
                    self._faulty |= packet.is_corrupt
                    yield packet
        except (av.FFmpegError, OSError) as error:
            self._ending = f"cannot be read past {end_s:.1f} s ({error.strerror})"
        else:
            self._ending = self._shortfall(end_s)
        yield None

    def _shortfall(self, end_s: float) -> str | None:
        if _CONTAINERS_STATING_DURATION.isdisjoint(self._container.format.name.split(",")):
            return None
        stated_s = (self._container.duration or 0) / av.time_base
        if end_s + self.frame_interval_us / 1e6 + _DURATION_SLACK_S >= stated_s:
            return None
        return f"cut off after {end_s:.1f} of {stated_s:.1f} s"

    def _picture(self, frame: av.VideoFrame) -> Picture:
        picture = to_picture(frame, self._reformatter, self._gray)
        if aspect := self._stream.sample_aspect_ratio:
            aspect = min(max(aspect, Fraction(1, 64)), Fraction(64)).limit_denominator(1000)
            pixel_aspect = (aspect.numerator, aspect.denominator)
            picture = Picture(replace(picture.format, pixel_aspect=pixel_aspect), picture.planes)
        return upright(picture, frame)

    def _stamp_us(self, frame: av.VideoFrame) -> int | None:
        # AVI stores decoding times only.
        ticks = frame.dts if frame.pts is None else frame.pts
        if ticks is None or not self._stream.time_base:
            return None
        return round(ticks * self._stream.time_base * 1_000_000)


def _open_container(file: BinaryIO, path: Path) -> InputContainer:
    try:
        # Given an open file and no protocol, FFmpeg can neither read the name as a URL or a
        # pattern nor follow a playlist anywhere.
        container = av.open(
            file, "r", container_options={"protocol_whitelist": "none"}, metadata_errors="replace"
        )
    except (av.FFmpegError, OSError) as error:
        raise SparsecamError(
            f"{path} is not a video, or is too damaged to open ({error.strerror})"
        ) from error
    # PyAV asks FFmpeg to invent missing times, which come out of order where there are B-frames.
    container.flags &= ~Flags.gen_pts.value  # type: ignore[operator]
    return container


def _video_stream(container: InputContainer, path: Path) -> av.VideoStream:
    videos = [
        stream
        for stream in container.streams.video
        if Disposition.attached_pic not in stream.disposition
    ]
    if not videos:
        content = "holds sound only" if container.streams.audio else "has no video track"
        raise SparsecamError(f"{path} is not a video: it {content}")
    decodable = [stream for stream in videos if stream.codec_context is not None]
    if not decodable:
        raise SparsecamError(f"{path} uses a video codec that FFmpeg cannot decode")
    stream = max(decodable, key=lambda video: video.width * video.height)
    if stream.codec_context.name in _TEXT_CODECS:
        raise SparsecamError(f"{path} is not a video: it holds text")
    if stream.width and stream.height:
        PictureFormat(stream.width, stream.height)  # refuses a huge picture before decoding it
    return stream
