"""Video quality at the CSVideoNet paper's rates: the central 160x160 of luma, 30 frames a clip."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, closing
from itertools import islice, product
from statistics import fmean

from benchmarks.clips import Clip
from benchmarks.rows import Row
from benchmarks.setup import Setup
from cloud.decoders import open_decoder
from cloud.options import DecoderName
from edge.options import EdgeOptions, Sensing
from sparsecam.quality import ssim

SIDE = 160
FRAMES_SENT, FRAMES_SCORED = 40, 30  # so that every scored frame has a key frame after it
_DECODERS = (DecoderName.csvideonet, DecoderName.omp, DecoderName.linear)


def measure(setup: Setup) -> Iterator[Row]:
    clips = [Clip.read(path, FRAMES_SENT, gray=True).centre(SIDE) for path in setup.clips]
    pixels = sum(picture.format.samples for clip in clips for picture in clip.pictures)
    with ExitStack() as stack:
        decoders = {
            name: stack.enter_context(closing(open_decoder(setup.decoding(name), setup.backend)))
            for name in _DECODERS
        }
        for sensing, ratio in product((Sensing.learned, Sensing.ccn), (25, 50, 100)):
            options = EdgeOptions(cr=ratio, sensing=sensing, detector=setup.detector)
            streams = [clip.stream(options) for clip in clips]
            case = f"{sensing.value}-cr{ratio}"
            measurements = sum(stream.measurements for stream in streams)
            yield Row(case, pixels / measurements, "pixels a measurement", "numba")
            yield Row(
                case, 8 * sum(s.wire_bytes for s in streams) / pixels, "bits a pixel", "numba"
            )
            for name, decoder in decoders.items():
                psnrs, ssims = [], []
                for clip, stream in zip(clips, streams, strict=True):
                    restored = list(islice(stream.restore(decoder), FRAMES_SCORED))
                    psnrs.append(clip.psnr_db(restored))
                    pairs = zip(clip.pictures, restored, strict=False)
                    ssims.append(fmean(ssim(a.planes[0], b.planes[0]) for a, b in pairs))
                yield Row(f"{case}-{name.value}", fmean(psnrs), "dB", decoder.backend_name)
                yield Row(f"{case}-{name.value}", fmean(ssims), "SSIM", decoder.backend_name)
