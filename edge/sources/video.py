"""Reads a video file, and as much as possible of a damaged one."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import IO

import av
from av.container import InputContainer

from edge.sources.source import DEFAULT_INTERVAL_US
from edge.sources.timeline import rising_times
from edge.sources.tracks import ANY_TAGS, VideoTrack
from protocol.errors import SparsecamError
from protocol.pictures import Frame

# Other containers estimate their duration from what is there, so it proves nothing.
_CONTAINERS_STATING_DURATION = {"matroska", "mp4"}
_DURATION_SLACK_S = 0.1


class VideoReader:
    def __init__(
        self, opening: AbstractContextManager[InputContainer], name: str, gray: bool
    ) -> None:
        with ExitStack() as resources:
            self._container = resources.enter_context(opening)
            self._track = VideoTrack(self._container, name, gray)
            self._resources = resources.pop_all()
        self._stream = self._track.stream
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
        track = self._track
        stamped = ((track.picture(frame), track.stamp_us(frame)) for frame in self._decode())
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
                if packet.size and packet.stream_index == self._stream.index:
                    self._faulty |= packet.is_corrupt
                    yield packet
        except (av.FFmpegError, OSError) as error:
            self._ending = f"cannot be read past {end_s:.1f} s ({error.strerror})"
        if stated_s := self._stated_duration_s():
            if end_s + self.frame_interval_us / 1e6 + _DURATION_SLACK_S >= stated_s:
                self._ending = None  # FFmpeg ends a download of unknown size with an error
            elif not self._ending:
                self._ending = f"cut off after {end_s:.1f} of {stated_s:.1f} s"
        yield None

    def _stated_duration_s(self) -> float:
        if _CONTAINERS_STATING_DURATION.isdisjoint(self._container.format.name.split(",")):
            return 0
        return (self._container.duration or 0) / av.time_base


@contextmanager
def local_file(file: IO[bytes], name: str) -> Iterator[InputContainer]:
    """Closes the file too."""
    with file:
        try:
            # Given an open file and no protocol, FFmpeg can neither read the name as a URL or a
            # pattern nor follow a playlist anywhere.
            options = {"protocol_whitelist": "none"}
            container = av.open(file, "r", container_options=options, **ANY_TAGS)
        except (av.FFmpegError, OSError) as error:
            file.seek(4)
            cause = error.strerror
            if file.read(4) == b"ftyp":
                cause = "an MP4 that was cut off before its index cannot be read"
            raise SparsecamError(
                f"{name} is not a video, or is too damaged to open ({cause})"
            ) from error
        with container:
            yield container
