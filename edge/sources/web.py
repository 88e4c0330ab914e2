"""An HTTP URL, which only its answer shows to be a live camera or a file that ends."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from tempfile import TemporaryFile

import av
from av.container import InputContainer

from edge.sources.feed import Unavailable
from edge.sources.live import LiveSource
from edge.sources.network import NetworkCamera
from edge.sources.source import Source
from edge.sources.streams import QUICK_START
from edge.sources.urls import CameraUrl
from edge.sources.video import VideoReader, local_file
from protocol.errors import SparsecamError
from protocol.pictures import Frame

_FILE_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi")
_RESUMING = {"reconnect": "1", "reconnect_delay_max": "1"}


class _IsFile(Exception):
    pass


def open_web(url: CameraUrl, gray: bool, timeout_s: float) -> Source:
    camera = _WebCamera(url, gray, timeout_s)
    with suppress(_IsFile):
        if url.path.lower().endswith(_FILE_SUFFIXES):
            # Nobody wants to wait for ever for a file whose name they mistyped.
            with camera.connect(QUICK_START) as container:
                camera.check(container)
        return _WebSource(camera)
    return camera.as_file()


class _WebCamera(NetworkCamera):
    _seen_live = False

    def check(self, container: InputContainer) -> None:
        # Some MJPEG cameras state an enormous length.
        if container.format.name != "mpjpeg" and _has_an_end(container):
            if self._seen_live:
                raise Unavailable(f"{self.url.name} answers with a file in place of its stream")
            raise _IsFile
        self._seen_live = True

    def as_file(self) -> Source:
        name = self.url.name
        with suppress(SparsecamError):
            return Source(name, VideoReader(self.connect(_RESUMING), name, self.gray))
        # An MP4 with its index last, from a server that cannot seek, needs a temporary copy.
        return Source(name, VideoReader(self._downloaded(), name, self.gray))

    @contextmanager
    def _downloaded(self) -> Iterator[InputContainer]:
        with TemporaryFile() as copy:
            # A download that breaks off is a file that was cut off.
            with self.connect(_RESUMING, "data") as download, suppress(av.FFmpegError):
                for packet in download.demux():
                    copy.write(bytes(packet))
            copy.seek(0)
            with local_file(copy, self.url.name) as container:
                yield container


def _has_an_end(container: InputContainer) -> bool:
    counted = any(video.frames for video in container.streams.video)
    timed = "matroska" in container.format.name and bool(container.duration)
    return (container.size or 0) > 0 or counted or timed


class _WebSource(LiveSource):
    def __init__(self, camera: _WebCamera) -> None:
        self._camera = camera
        super().__init__(camera.url.name, camera.shots, camera.timeout_s)

    def __iter__(self) -> Iterator[Frame]:
        with suppress(_IsFile):
            yield from super().__iter__()
            return
        # The server was slow or down at first, and what it has is a file after all.
        with self._camera.as_file() as file:
            for frame in file:
                if self._stop.is_set():
                    return
                self._mark_streaming()
                yield frame
        self._stop.set()
