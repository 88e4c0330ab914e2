"""Grey stills at the CCN paper's rate, with blocks that do not overlap."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing

from benchmarks.clips import Clip
from benchmarks.rows import Row
from benchmarks.setup import Setup
from cloud.decoders import open_decoder
from cloud.options import DecoderName, DecoderOptions
from edge.options import EdgeOptions, Sensing

RATE = 0.33


def measure(setup: Setup) -> Iterator[Row]:
    decodings = {
        "csvideonet": setup.decoding(),
        "omp": DecoderOptions(DecoderName.omp),
        "textbook-omp": DecoderOptions(DecoderName.omp, textbook_omp=True),
        "linear": DecoderOptions(DecoderName.linear),
    }
    for folder in setup.data:
        stills = Clip.read(folder, None, gray=True)
        for sensing in Sensing:
            stream = stills.stream(EdgeOptions(rate=RATE, sensing=sensing, detector=setup.detector))
            for name, decoding in decodings.items():
                with closing(open_decoder(decoding, setup.backend)) as decoder:
                    psnr = stills.psnr_db(stream.restore(decoder))
                    yield Row(
                        f"{stills.name}-{sensing.value}-{name}", psnr, "dB", decoder.backend_name
                    )
