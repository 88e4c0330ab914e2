"""USB and other Video4Linux cameras, through FFmpeg."""

from __future__ import annotations

import os
import re
from collections.abc import Generator
from threading import Event

import av

from edge.sources.feed import Denied, Shot, Unavailable
from edge.sources.settings import device_settings
from edge.sources.streams import QUICK_START, stream_shots


def is_v4l2(source: str) -> bool:
    """Goes by the name, or by where a link leads: an unplugged camera has no device file."""
    device = os.path.realpath(source.partition("?")[0])
    return bool(re.fullmatch(r"/dev/(video[0-9]+|v4l/.+)", device))


class V4l2Camera:
    def __init__(self, source: str, gray: bool, timeout_s: float) -> None:
        self.name, _, query = source.partition("?")
        self._gray, self._timeout_s = gray, timeout_s
        settings = device_settings(query, "width", "height", "fps", "format")
        options = {
            "video_size": "{width}x{height}".format(**settings) if "width" in settings else None,
            "framerate": settings.get("fps"),
            "input_format": settings.get("format"),
        }
        self.options = {key: value for key, value in options.items() if value}

    def shots(self, stop: Event) -> Generator[Shot, None, None]:
        try:
            container = av.open(
                self.name, "r", "v4l2", container_options=self.options | QUICK_START
            )
        except PermissionError:
            raise Denied(f"no permission to use {self.name}: join the group `video`") from None
        except av.FFmpegError as error:
            raise Unavailable(f"cannot open {self.name} ({error.strerror})") from None
        with container:
            yield from stream_shots(container, self.name, self._gray, self._timeout_s, stop)
