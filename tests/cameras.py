"""Stand-in cameras and a file server, all on loopback."""

import base64
import os
import re
import socket
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

import cv2
import numpy as np

os.environ["no_proxy"] = "*"  # FFmpeg would go through a developer's http_proxy

PASSWORD = "hunter@2:5%41x%"
TOKEN = "t0ken5ecret"
LOGIN = base64.b64encode(f"admin:{PASSWORD}".encode()).decode()
SECRETS = ("hunter", TOKEN, LOGIN[8:20])  # any spelling of the password starts with the first
SPELLINGS = {"raw": PASSWORD, "encoded": quote(PASSWORD, safe="")}


def leaks(text):
    return [secret for secret in SECRETS if secret in text]


def numbered_pixels(number):
    """Two flat halves, which spell the number through any compression."""
    digits = np.array([[number // 32 % 32, number % 32]], np.uint8)
    return (8 * digits + 4).repeat(48, 0).repeat(32, 1)


def number_of(frame):
    high, low = frame.picture.planes[0][24, [16, 48]] // 8
    return 32 * int(high) + int(low)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        with suppress(OSError):
            if self.server.login and self.headers["Authorization"] != f"Basic {self.server.login}":
                self.answer(401, {"WWW-Authenticate": 'Basic realm="camera"'})
            else:
                self.server.serve(self)

    def answer(self, status, headers):
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()

    def log_message(self, *arguments):
        pass


class _Server(ThreadingHTTPServer):
    """Holds its port from the start, but refuses connections until `start`."""

    def __init__(self, login=None, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        self.server_bind()
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.host = f"127.0.0.1:{self.server_port}"
        self.login, self.requests = login, []
        self.closed = threading.Event()
        self._thread = threading.Thread(target=self.serve_forever, args=(0.01,))

    def server_bind(self):
        self.socket.bind(self.server_address)  # the inherited one would look up a name
        self.server_port = self.socket.getsockname()[1]

    def start(self):
        self.server_activate()
        self._thread.start()
        return self

    def __exit__(self, *exception):
        self.closed.set()
        if self._thread.is_alive():
            self.shutdown()
        self.server_close()


class MjpegCamera(_Server):
    """Goes silent, its sockets open, once `sent` reaches `limit`. `hang_up` ends a connection."""

    def __init__(self, fps=25, limit=float("inf"), **options):
        super().__init__(**options)
        self.url = f"http://{self.host}/stream"
        self.fps, self.limit, self.sent, self.hang_up = fps, limit, 0, False

    def serve(self, request):
        request.answer(200, {"Content-Type": "multipart/x-mixed-replace; boundary=next"})
        while not self.closed.wait(1 / self.fps):
            if self.hang_up:
                self.hang_up = False
                return
            if self.sent < self.limit:
                jpeg = cv2.imencode(".jpg", numbered_pixels(self.sent))[1].tobytes()
                head = f"--next\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
                request.wfile.write(head.encode() + jpeg + b"\r\n")
                self.sent += 1


class FileServer(_Server):
    """Serves a folder. Simple servers know no `ranges`, and some state no `length`."""

    def __init__(self, folder, ranges=True, length=True, **options):
        super().__init__(**options)
        self._folder, self._ranges, self._length = folder, ranges, length

    def serve(self, request):
        path = self._folder / request.path[1:].partition("?")[0]
        if not path.is_file():
            request.answer(404, {})
            return
        content, start, headers = path.read_bytes(), 0, {}
        if self._ranges:
            start = int(re.search(r"\d+", request.headers["Range"])[0])
            headers["Content-Range"] = f"bytes {start}-{len(content) - 1}/{len(content)}"
        if self._length:
            headers["Content-Length"] = str(len(content) - start)
        request.answer(206 if self._ranges else 200, headers)
        request.wfile.write(content[start:])


@contextmanager
def dead_host(silent):
    """A host and port that refuses connections, or takes them and says nothing."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        if silent:
            holder.listen()
        yield f"127.0.0.1:{holder.getsockname()[1]}"


@contextmanager
def watching(source):
    """Reads the source on a thread, into the list that it gives, and closes it at the end."""
    frames = []

    def read():
        for frame in source:
            frames.append(frame)

    reader = threading.Thread(target=read)
    with source:
        reader.start()
        try:
            yield frames
        finally:
            source.interrupt()
            reader.join()
