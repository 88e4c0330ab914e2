"""From what the user typed to the reader for it."""

from __future__ import annotations

import os
import re
import stat
from pathlib import Path

from edge.sources.gstreamer import GstreamerCamera, csi_pipeline
from edge.sources.images import IMAGE_SUFFIXES, ImageReader, list_images
from edge.sources.live import LiveSource
from edge.sources.network import SCHEME_OPTIONS, NetworkCamera
from edge.sources.source import Reader, Source
from edge.sources.urls import parse_url
from edge.sources.v4l2 import V4l2Camera, is_v4l2
from edge.sources.video import VideoReader, local_file
from edge.sources.web import open_web
from protocol.errors import SparsecamError

_EXPECTED = (
    "give a video file, an image, a folder of images, an rtsp:// or http:// URL, /dev/videoN, "
    "csi://N or gst:PIPELINE"
)
_MAY_HOLD_A_SECRET = re.compile(r":.*@|=|://|^\W*(rtsp|http)s?[:/]", re.IGNORECASE | re.DOTALL)


def open_source(source: str, *, gray: bool = False, timeout_s: float = 10) -> Source:
    """`gray` keeps luma alone. A camera that sends no picture for `timeout_s` has stalled."""
    if not source:
        raise SparsecamError(f"the source's name is empty: {_EXPECTED}")
    if url := re.fullmatch(r"([a-z][a-z0-9+.-]*)://(.*)", source.strip(), re.IGNORECASE):
        return _open_url(url[1].lower(), url[2], gray, timeout_s)
    if source.startswith("gst:"):
        own = GstreamerCamera("the GStreamer pipeline", source[4:], gray, timeout_s)
        return LiveSource(own.name, own.shots, timeout_s)
    if is_v4l2(source):
        device = V4l2Camera(source, gray, timeout_s)
        return LiveSource(device.name, device.shots, timeout_s)
    if _MAY_HOLD_A_SECRET.search(source) and not os.path.lexists(source):
        raise SparsecamError(f"the source is neither a file nor a well-formed URL: {_EXPECTED}")
    try:
        return Source(source, _reader_for(Path(source), gray))
    except OSError as error:
        raise SparsecamError(f"cannot read {source}: {error.strerror}") from error


def _open_url(scheme: str, rest: str, gray: bool, timeout_s: float) -> Source:
    if scheme == "csi":
        name = f"csi://{rest.partition('?')[0]}"
        sensor = GstreamerCamera(name, csi_pipeline(rest), gray, timeout_s)
        return LiveSource(name, sensor.shots, timeout_s)
    if scheme not in SCHEME_OPTIONS:
        raise SparsecamError(f"{scheme}:// sources are not supported: {_EXPECTED}")
    url = parse_url(scheme, rest)
    if scheme.startswith("http"):
        return open_web(url, gray, timeout_s)
    return LiveSource(url.name, NetworkCamera(url, gray, timeout_s).shots, timeout_s)


def _reader_for(path: Path, gray: bool) -> Reader:
    status = path.stat()
    if stat.S_ISDIR(status.st_mode):
        return ImageReader(list_images(path), gray)
    if not stat.S_ISREG(status.st_mode):
        raise SparsecamError(f"{path} is a pipe, or a device that is no camera: {_EXPECTED}")
    if status.st_size == 0:
        raise SparsecamError(f"{path} is empty")
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return ImageReader([path], gray)
    return VideoReader(local_file(path.open("rb"), str(path)), str(path), gray)
