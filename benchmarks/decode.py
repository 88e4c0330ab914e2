"""Wire bytes to pictures, for each decoder."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from contextlib import closing

from benchmarks.clips import Clip, best_seconds
from benchmarks.rows import Row
from benchmarks.setup import Setup
from cloud.decoders import open_decoder
from cloud.options import DecoderName
from edge.options import EdgeOptions

FRAMES = 41


def measure(setup: Setup) -> Iterator[Row]:
    whole = Clip.read(setup.clips[0], FRAMES)
    small = Clip.read(setup.clips[0], FRAMES, gray=True).centre(160)
    form = whole.pictures[0].format
    streams = {
        "160x160-cr25": small.stream(EdgeOptions(cr=25)),
        f"{form.width}x{form.height}-default": whole.stream(EdgeOptions()),
    }
    for name in (DecoderName.csvideonet, DecoderName.omp, DecoderName.linear):
        with closing(open_decoder(setup.decoding(name), setup.backend)) as decoder:
            for case, stream in streams.items():
                seconds = best_seconds(lambda: deque(stream.restore(decoder), 0))  # noqa: B023
                fps = len(whole.frames) / seconds
                yield Row(f"{case}-{name.value}", fps, "fps", decoder.backend_name)
