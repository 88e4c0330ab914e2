"""Stores, and real servers on loopback."""

import io
import math
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from threading import Event

import av
import httpx

from cloud.options import DecoderName, DecoderOptions
from cloud.renderer import Observer, Renderer
from cloud.web.listener import listen
from cloud.web.options import HttpOptions
from cloud.web.server import serving
from cloud.web.site import Site
from tests.clips import moving_frames
from tests.processes import PATIENCE_S
from tests.streams import one_box, recording
from trt_engines.backend import Backend

START_S = 1_750_000_000
ODD_NAME = '<img src=x> "café" \\ ../&%'
TOKEN = "a-token-for-the-tests"
LINEAR = DecoderOptions(DecoderName.linear)


@cache
def walk(camera="gate", count=130, **options):
    """Ten frames a second, three a chunk. The box's left side is the frame's number mod 40."""

    def objects(index):
        label = "car" if index % 10 == 0 else "person"
        return one_box((index % 40, 5, index % 40 + 20, 30), label, 0.5 + index % 2 / 4)

    hello, *rest = recording(moving_frames(count), camera, objects, **options)
    return [replace(hello, started_us=START_S * 10**6), *rest]


def home(messages):
    return f"/api/recordings/{messages[0].recording.hex()}"


def render(folder, boxes=False, seconds=math.inf):
    class UntilFinished(Observer):
        def recording_finished(self, *_):
            stop.set()

    stop = Event()
    with Renderer(LINEAR, Backend.auto, UntilFinished(), boxes=boxes, video_seconds=seconds) as one:
        one.run(folder, stop)


def client_of(url):
    return httpx.Client(base_url=url, timeout=PATIENCE_S, trust_env=False, verify=False)


@contextmanager
def served(folder, decoding=LINEAR, **access):
    site = Site(folder, decoding, Backend.onnxruntime)
    with listen(HttpOptions("127.0.0.1:0")) as listener:
        listener = replace(listener, access=replace(listener.access, **{"token": None} | access))
        with serving(site, listener) as url, client_of(url) as client:
            client.site, client.url = site, url
            yield client


def lumas(mp4):
    with av.open(io.BytesIO(mp4)) as file:
        return [frame.to_ndarray()[: frame.height].astype(int) for frame in file.decode(video=0)]
