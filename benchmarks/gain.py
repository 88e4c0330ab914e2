"""What CSVideoNet adds to the linear decoder on default streams, frame by frame."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from benchmarks.clips import Clip
from benchmarks.rows import Row
from benchmarks.setup import Setup
from cloud.decoders import open_decoder
from cloud.options import DecoderName, DecoderOptions
from edge.options import EdgeOptions
from sparsecam.quality import psnr_db
from sparsecam.roundtrip import Stream

FRAMES = 60


def measure(setup: Setup) -> Iterator[Row]:
    def psnrs(
        clip: Clip, stream: Stream, options: DecoderOptions
    ) -> tuple[NDArray[np.float64], str]:
        with closing(open_decoder(options, setup.backend)) as decoder:
            pairs = zip(clip.pictures, stream.restore(decoder), strict=True)
            scores = [psnr_db(source.planes[0], restored.planes[0]) for source, restored in pairs]
            return np.array(scores), decoder.backend_name

    means = defaultdict(list)
    for path in setup.clips:
        clip = Clip.read(path, FRAMES)
        stream = clip.stream(EdgeOptions())
        linear, backend = psnrs(clip, stream, DecoderOptions(DecoderName.linear))
        yield Row(f"{clip.name}-linear", float(linear.mean()), "dB", backend)
        for name, options in setup.networks().items():
            if setup.wants(case := f"{clip.name}-{name}"):
                scores, backend = psnrs(clip, stream, options)
                means[name, backend].append(float((scores - linear).mean()))
                yield Row(case, means[name, backend][-1], "dB gained", backend)
                yield Row(case, float((scores - linear).min()), "dB gained, worst frame", backend)
    for (name, backend), gains in means.items():
        yield Row(f"mean-{name}", fmean(gains), "dB gained", backend)
