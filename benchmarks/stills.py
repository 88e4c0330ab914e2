"""Grey stills by CSVideoNet and the linear decoder, at the rates that papers report."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from itertools import product

from benchmarks.clips import Clip
from benchmarks.rows import Row
from benchmarks.setup import Setup
from cloud.decoders import open_decoder
from cloud.options import DecoderName, DecoderOptions
from edge.options import EdgeOptions, Sensing

RATE = 0.33
OTHER_RATES = (0.04, 0.1, 0.25)  # for the learned operator


def measure(setup: Setup) -> Iterator[Row]:
    decodings = setup.networks() | {"linear": DecoderOptions(DecoderName.linear)}
    settings = [*product([Sensing.learned], OTHER_RATES), *product(Sensing, [RATE])]
    for folder in setup.data:
        stills = Clip.read(folder, None, gray=True)
        for sensing, rate in settings:
            case = f"{stills.name}-{sensing.value}-rate{rate}"
            if not (names := [name for name in decodings if setup.wants(f"{case}-{name}")]):
                continue
            stream = stills.stream(EdgeOptions(rate=rate, sensing=sensing, detector=setup.detector))
            for name in names:
                with closing(open_decoder(decodings[name], setup.backend)) as decoder:
                    psnr = stills.psnr_db(stream.restore(decoder))
                    yield Row(f"{case}-{name}", psnr, "dB", decoder.backend_name)
