"""Decoded 720p colour frames to wire bytes on one core, beside x264 ultrafast at equal PSNR."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from benchmarks.clips import Clip
from benchmarks.peers import X264_ULTRAFAST, av_frames, settings_around
from benchmarks.rows import Row
from benchmarks.setup import Setup
from benchmarks.timing import quickest_seconds
from cloud.decoders import Decoder
from edge.options import EdgeOptions

FRAMES, ROUNDS = 60, 7
PEER = X264_ULTRAFAST


def measure(setup: Setup) -> Iterator[Row]:
    clip = Clip.read(setup.clips[0], FRAMES).resized(1280, 720)
    frames = av_frames(clip)
    for case, options in {"720p-cr25": EdgeOptions(cr=25), "720p-default": EdgeOptions()}.items():
        if not setup.wants(case):
            continue
        psnr = clip.psnr_db(clip.stream(options).restore(Decoder()))
        around = settings_around(PEER, clip, psnr, clip.psnr_db)
        works: dict[int | None, Callable[[], object]] = {None: partial(clip.stream, options)}
        works |= {setting: partial(PEER.encode, clip, frames, setting) for setting in around}
        ours_s, *theirs_s = quickest_seconds(works, ROUNDS, time.process_time).values()
        peer_s = float(np.interp(psnr, [point.psnr_db for point in around.values()], theirs_s))
        yield Row(case, len(frames) / ours_s, "fps", "numba", PEER.name, len(frames) / peer_s)
