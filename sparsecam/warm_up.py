"""Runs everything once at a source's size, so that TensorRT and numba build and cache it."""

from __future__ import annotations

from collections import deque
from contextlib import closing
from itertools import islice

from cloud.decoders import open_decoder
from cloud.options import DecoderOptions
from edge.ccn_yolo.detector import Detector, open_model
from edge.ccn_yolo.model import SHIPPED_MODEL
from edge.options import EdgeOptions
from edge.rate import plan_rate
from edge.sources import open_source
from protocol.pictures import Frame
from sparsecam.roundtrip import Stream
from trt_engines.backend import Backend


def warm_up(source: str, backend: Backend) -> None:
    options = EdgeOptions()
    with open_source(source) as opened:
        pictures = [frame.picture for frame in islice(opened, 2)]
    model, modes = open_model(SHIPPED_MODEL), (EdgeOptions(cr=25), options)
    for mode in modes:
        with Detector(model, options.confidence, backend, plan=plan_rate(mode)) as detector:
            detector(pictures[0])
            detector.front(pictures[0])  # for frames that skip detection
    # A fixed schedule runs every module on the second frame, even if nothing moved.
    frames = [Frame(pictures[0], 0), Frame(pictures[-1], opened.frame_interval_us)]
    with closing(open_decoder(DecoderOptions(), backend)) as decoder:
        for mode in modes:
            deque(Stream(frames, mode, opened.frame_interval_us).restore(decoder), maxlen=0)
