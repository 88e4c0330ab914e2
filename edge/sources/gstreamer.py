"""Jetson CSI cameras, and users' own GStreamer pipelines, through OpenCV."""

from __future__ import annotations

import re
import time
from collections.abc import Generator
from threading import Event

import cv2
import numpy as np

from edge.sources.conversion import opencv_picture
from edge.sources.feed import Shot, Unavailable
from edge.sources.settings import device_settings
from protocol.errors import SparsecamError

_SINK = "videoconvert ! video/x-raw,format=BGR ! appsink drop=true max-buffers=2 sync=false"
_CSI_DEFAULTS = {"width": "1280", "height": "720", "fps": "30", "flip": "0"}
_SILENT = 0  # OpenCV's log level


def csi_pipeline(rest: str) -> str:
    """`rest` follows `csi://`."""
    sensor, _, query = rest.partition("?")
    if not re.fullmatch("[0-9]{1,3}", sensor):
        raise SparsecamError("a CSI camera is named by its sensor's number, as in csi://0")
    settings = _CSI_DEFAULTS | device_settings(query, *_CSI_DEFAULTS)
    return (
        "nvarguscamerasrc sensor-id={sensor} ! "
        "video/x-raw(memory:NVMM),width={width},height={height},framerate={fps}/1 ! "
        "nvvidconv flip-method={flip} ! video/x-raw,format=BGRx"
    ).format(sensor=int(sensor), **settings)


def require_gstreamer(name: str) -> None:
    if not re.search(r"GStreamer:\s*YES", cv2.getBuildInformation()):
        raise SparsecamError(
            f"{name} needs an OpenCV built with GStreamer, and {cv2.__file__} is not. pip's "
            "builds never are: run `pip uninstall opencv-python-headless opencv-python`, and "
            "use JetPack's own, from a `python3 -m venv --system-site-packages`"
        )


class GstreamerCamera:
    """Messages use `name`, since a pipeline may hold a password."""

    def __init__(self, name: str, pipeline: str, gray: bool, timeout_s: float) -> None:
        if not pipeline.strip():
            raise SparsecamError("gst: needs a pipeline, as in 'gst:videotestsrc is-live=true'")
        require_gstreamer(name)
        self.name, self._gray, self._timeout_ms = name, gray, round(1000 * timeout_s)
        ends_in_sink = re.search(r"!\s*appsink\b", pipeline)
        self._pipeline = pipeline if ends_in_sink else f"{pipeline} ! {_SINK}"

    def shots(self, stop: Event) -> Generator[Shot, None, None]:
        # OpenCV's warnings quote the pipeline. OpenCV 5 has moved the switch.
        getattr(cv2.utils, "logging", cv2).setLogLevel(_SILENT)
        timeouts = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, self._timeout_ms]
        timeouts += [cv2.CAP_PROP_READ_TIMEOUT_MSEC, self._timeout_ms]
        capture = cv2.VideoCapture(self._pipeline, cv2.CAP_GSTREAMER, timeouts)
        try:
            if not capture.isOpened():
                raise Unavailable(f"{self.name} does not start (gst-launch-1.0 can show why)")
            while not stop.is_set():
                read, pixels = capture.read()
                if not read:
                    return
                arrival_s = time.monotonic()
                stamp_us = round(1000 * capture.get(cv2.CAP_PROP_POS_MSEC))
                picture = opencv_picture(np.asarray(pixels, np.uint8), self._gray)
                yield Shot(picture, arrival_s, stamp_us)
        finally:
            capture.release()
