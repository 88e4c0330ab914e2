"""Decoded 720p colour frames to wire bytes on one core, beside x264 ultrafast at equal PSNR."""

from __future__ import annotations

import time
from collections.abc import Iterator
from functools import partial

from benchmarks.clips import Clip, best_seconds
from benchmarks.peers import X264_ULTRAFAST, match_quality
from benchmarks.rows import Row
from benchmarks.setup import Setup
from cloud.decoders import Decoder
from edge.options import EdgeOptions

FRAMES = 60
PEER = X264_ULTRAFAST


def measure(setup: Setup) -> Iterator[Row]:
    clip = Clip.read(setup.clips[0], FRAMES).resized(1280, 720)
    for case, options in {"720p-cr25": EdgeOptions(cr=25), "720p-default": EdgeOptions()}.items():
        psnr = clip.psnr_db(clip.stream(options).restore(Decoder()))
        peer_ms = min(match_quality(PEER, clip, psnr, clip.psnr_db).encode_ms for _ in range(2))
        seconds = best_seconds(partial(clip.stream, options), time.process_time)
        yield Row(case, len(clip.frames) / seconds, "fps", "numba", PEER.name, 1000 / peer_ms)
