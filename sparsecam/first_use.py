"""numba loads the codec when it is first called. These call it while there is time to spare."""

from __future__ import annotations

from collections import deque

import numpy as np

from edge.options import EdgeOptions
from protocol.colour import from_rgb
from protocol.pictures import Frame
from sparsecam.roundtrip import Stream


def load_encoder() -> Stream:
    noise = np.random.default_rng(0).integers(256, size=(2, 64, 64, 3), dtype=np.uint8)
    frames = [Frame(from_rgb(pixels), time_us) for time_us, pixels in enumerate(noise)]
    return Stream(frames, EdgeOptions(), interval_us=1)


def load_decoder() -> None:
    deque(load_encoder().measured(), maxlen=0)
