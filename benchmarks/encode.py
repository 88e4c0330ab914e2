"""Decoded 720p colour frames to wire bytes on one core, beside x264 ultrafast at equal PSNR."""

from __future__ import annotations

import time
from collections.abc import Iterator
from functools import partial

from benchmarks.clips import Clip, best_seconds
from benchmarks.peers import X264_ULTRAFAST, av_frames, match_quality
from benchmarks.rows import Row
from benchmarks.setup import Setup
from cloud.decoders import Decoder
from edge.options import EdgeOptions

FRAMES = 60


def measure(setup: Setup) -> Iterator[Row]:
    clip = Clip.read(setup.clips[0], FRAMES).resized(1280, 720)
    peer, frames = X264_ULTRAFAST, av_frames(clip)
    for case, options in {"720p-cr25": EdgeOptions(cr=25), "720p-default": EdgeOptions()}.items():
        psnr = clip.psnr_db(clip.stream(options).restore(Decoder()))
        setting = match_quality(peer, clip, psnr).setting
        ours, theirs = (
            len(frames) / best_seconds(work, time.process_time)
            for work in (partial(clip.stream, options), partial(peer.encode, clip, frames, setting))
        )
        yield Row(case, ours, "fps", "numba", peer.name, theirs)
