"""A real RTSP server, MediaMTX, on loopback, with an H.264 stream published to it."""

import base64
import hashlib
import json
import shutil
import socket
import subprocess
import threading
from contextlib import contextmanager

import av
import numpy as np
import pytest

from tests.cameras import PASSWORD, numbered_pixels
from tests.clips import av_frame
from tests.processes import free_address, wait_until

needs_mediamtx = pytest.mark.skipif(
    not shutil.which("mediamtx"), reason="needs mediamtx on PATH; conda-forge has it"
)
FPS = 20
RTSP_PASSWORD = PASSWORD.replace(":", "#")  # MediaMTX lets in no password with a colon
_OTHER_LISTENERS = ("api", "metrics", "pprof", "playback", "rtmp", "hls", "webrtc", "srt")


class RtspCamera:
    """Lets `admin` read /live with RTSP_PASSWORD. It sends nothing while `paused`."""

    def __init__(self, folder):
        self.host = free_address().removeprefix("tcp://")
        self.sent, self.paused = 0, False
        # A hash, because MediaMTX takes few special characters in a plain password.
        digest = base64.b64encode(hashlib.sha256(RTSP_PASSWORD.encode()).digest()).decode()
        settings = {
            **dict.fromkeys(_OTHER_LISTENERS, False),
            "logLevel": "error",
            "rtspAddress": self.host,
            "rtspTransports": ["tcp"],
            "authInternalUsers": [
                {"user": "any", "permissions": [{"action": "publish"}]},
                {"user": "admin", "pass": f"sha256:{digest}", "permissions": [{"action": "read"}]},
            ],
            "paths": {"live": {}},
        }
        self._settings = folder / "mediamtx.yml"
        self._settings.write_text(json.dumps(settings))

    def url(self, password=RTSP_PASSWORD):
        return f"rtsp://admin:{password}@{self.host}/live"

    @contextmanager
    def running(self):
        stop, before = threading.Event(), self.sent
        publisher = threading.Thread(target=self._publish, args=(stop,))
        with subprocess.Popen(["mediamtx", self._settings], cwd=self._settings.parent) as server:
            try:
                wait_until(lambda: server.poll() is not None or self._listens())
                assert server.poll() is None
                publisher.start()
                wait_until(lambda: self.sent > before)
                yield self
            finally:
                stop.set()
                if publisher.is_alive():
                    publisher.join()
                server.kill()

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", int(self.host.partition(":")[2]))) == 0

    def _publish(self, stop):
        with av.open(f"rtsp://{self.host}/live", "w", "rtsp", {"rtsp_transport": "tcp"}) as out:
            options = {"preset": "ultrafast", "tune": "zerolatency", "qp": "10", "g": "5"}
            stream = out.add_stream("libx264", FPS, options=options, width=64, height=48)
            chroma, first = np.full((24, 32), 128, np.uint8), self.sent
            while not stop.wait(1 / FPS):
                if not self.paused:
                    frame = av_frame([numbered_pixels(self.sent), chroma, chroma], "yuv420p")
                    frame.pts = self.sent - first
                    out.mux(stream.encode(frame))
                    self.sent += 1
