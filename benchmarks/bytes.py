"""Bytes on the wire at default settings, beside each peer's at the same luma PSNR."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from statistics import geometric_mean

from benchmarks.clips import Clip
from benchmarks.peers import JPEG, X264_ULTRAFAST, X264_VERYFAST, match_quality
from benchmarks.rows import Row
from benchmarks.setup import Setup
from cloud.decoders import open_decoder
from edge.options import EdgeOptions

FRAMES = 60


def measure(setup: Setup) -> Iterator[Row]:
    savings = defaultdict(list)
    with closing(open_decoder(setup.decoding(), setup.backend)) as decoder:
        for path in setup.clips:
            clip = Clip.read(path, FRAMES)
            stream = clip.stream(EdgeOptions())
            psnr = clip.psnr_db(stream.restore(decoder))
            backend = decoder.backend_name
            yield Row(clip.name, psnr, "dB", backend)
            for peer in (JPEG, X264_ULTRAFAST, X264_VERYFAST):
                theirs = match_quality(peer, clip, psnr).bytes
                savings[peer.name].append(theirs / stream.wire_bytes)
                yield Row(clip.name, stream.wire_bytes, "bytes", backend, peer.name, theirs)
    for name, ratios in savings.items():
        yield Row("geometric mean", geometric_mean(ratios), "times our bytes", backend, name)
