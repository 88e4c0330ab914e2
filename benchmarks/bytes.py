"""Bytes on the wire at default settings, beside each peer's at the same luma PSNR."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from statistics import geometric_mean

from benchmarks.clips import Clip
from benchmarks.peers import JPEG, X264_ULTRAFAST, X264_VERYFAST, Point, match_quality, trial
from benchmarks.rows import Row
from benchmarks.setup import Setup
from cloud.decoders import Decoder, open_decoder
from edge.options import EdgeOptions

FRAMES = 60
PEERS = (JPEG, X264_ULTRAFAST, X264_VERYFAST)
CURVE_QUALITIES = (26, 38, 50, 62, 74)


def _ours(clip: Clip, options: EdgeOptions, decoder: Decoder) -> tuple[Point, float]:
    """Our point, and the PSNR of the worse chroma plane."""
    replace(clip, frames=clip.frames[:2]).stream(options)  # loads the kernels
    started_s = time.process_time()
    stream = clip.stream(options)
    encode_ms = (time.process_time() - started_s) * 1000 / len(clip.frames)
    pictures = list(stream.restore(decoder))
    luma, *chroma = (clip.psnr_db(pictures, plane) for plane in range(len(pictures[0].planes)))
    return Point(luma, stream.wire_bytes, encode_ms), min(chroma, default=luma)


def _curves(clip: Clip, decoder: Decoder) -> dict[str, list[Point]]:
    ours = [_ours(clip, EdgeOptions(quality=quality), decoder)[0] for quality in CURVE_QUALITIES]
    theirs = {p.name: [trial(p, clip, s, clip.psnr_db) for s in p.settings[1::2]] for p in PEERS}
    return {"sparsecam": ours, **theirs}


def measure(setup: Setup) -> Iterator[Row]:
    savings, curves = defaultdict(list), []
    with closing(open_decoder(setup.decoding(), setup.backend)) as decoder:
        for path in setup.clips:
            clip = Clip.read(path, FRAMES)
            ours, chroma_db = _ours(clip, EdgeOptions(), decoder)
            backend = decoder.backend_name
            yield Row(clip.name, ours.psnr_db, "dB luma", backend)
            yield Row(clip.name, chroma_db, "dB chroma", backend)
            for peer in PEERS:
                theirs = match_quality(peer, clip, ours.psnr_db, clip.psnr_db)
                savings[peer.name].append(theirs.bytes / ours.bytes)
                yield Row(clip.name, ours.bytes, "bytes", backend, peer.name, theirs.bytes)
                yield Row(
                    clip.name, ours.encode_ms, "ms to encode", "numba", peer.name, theirs.encode_ms
                )
            if setup.plot:
                seconds = len(clip.frames) * clip.interval_us / 1e6
                curves.append((clip.name, seconds, _curves(clip, decoder)))
    for name, ratios in savings.items():
        yield Row("geometric mean", geometric_mean(ratios), "times our bytes", backend, name)
    if setup.plot:
        from benchmarks.plots import draw_curves

        draw_curves(curves, setup.next_plot())
