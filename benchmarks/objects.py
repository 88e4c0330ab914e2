"""Bytes with the detector on, beside x264 ultrafast's at the same luma PSNR inside the boxes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from statistics import fmean, geometric_mean

import numpy as np

from benchmarks.bytes import FRAMES
from benchmarks.clips import Clip
from benchmarks.peers import X264_ULTRAFAST, match_quality
from benchmarks.rows import Row
from benchmarks.setup import Setup
from cloud.decoders import open_decoder
from edge.ccn_yolo.detector import Detector, open_model
from edge.ccn_yolo.model import model_path
from edge.options import EdgeOptions
from protocol.detections import Detections
from protocol.pictures import Picture
from sparsecam.quality import psnr_db
from sparsecam.roundtrip import Stream

BACKGROUNDS = (1, 2)


def psnr_in_boxes(clip: Clip, found: Sequence[Detections], restored: Iterable[Picture]) -> float:
    """Over the pixels that a frame's boxes cover, then averaged over the frames that have any."""
    scores = []
    for source, detections, picture in zip(clip.pictures, found, restored, strict=True):
        inside = np.zeros(source.planes[0].shape, np.bool_)
        for left, top, right, bottom in detections.boxes.astype(int).tolist():
            inside[top : bottom + 1, left : right + 1] = True
        if inside.any():
            scores.append(psnr_db(source.planes[0][inside], picture.planes[0][inside]))
    return fmean(scores)


def measure(setup: Setup) -> Iterator[Row]:
    model, peer, savings = open_model(model_path(setup.detector)), X264_ULTRAFAST, defaultdict(list)
    with (
        Detector(model, EdgeOptions().confidence, setup.backend) as detector,
        closing(open_decoder(setup.decoding(), setup.backend)) as decoder,
    ):
        for path in setup.clips:
            clip = Clip.read(path, FRAMES)
            found = list(map(detector, clip.pictures))
            score = partial(psnr_in_boxes, clip, found)
            for background in BACKGROUNDS if any(found) else ():
                options = EdgeOptions(background=background)
                stream = Stream(clip.frames, options, clip.interval_us, found, model.labels)
                psnr = score(stream.restore(decoder))
                theirs = match_quality(peer, clip, psnr, score).bytes
                savings[background].append(theirs / stream.wire_bytes)
                case, backend = f"{clip.name}-background{background}", decoder.backend_name
                yield Row(case, psnr, "dB in boxes", backend)
                yield Row(case, stream.wire_bytes, "bytes", backend, peer.name, theirs)
    for background, ratios in savings.items():
        case = f"geometric mean-background{background}"
        yield Row(case, geometric_mean(ratios), "times our bytes", backend, peer.name)
