"""The CSVideoNet paper's experiments: the central 160x160 of luma, 30 frames a clip."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import cache, partial
from itertools import islice, product
from statistics import fmean

from benchmarks.ablations import CnnAlone, NoMemory
from benchmarks.clips import Clip
from benchmarks.rows import Row
from benchmarks.setup import Setup
from cloud.csvideonet.paper.track import CNN_ALONE
from cloud.decoders import Decoder, open_decoder
from cloud.options import DecoderName, DecoderOptions
from edge.options import EdgeOptions, Sensing
from protocol.codec.layout import PAPER_OTHER_COUNTS
from protocol.pictures import Plane
from sparsecam.quality import mean_absolute_error, psnr_db, ssim
from sparsecam.roundtrip import Stream

SIDE = 160
FRAMES_SENT, FRAMES_SCORED = 40, 30  # so that every scored frame has a key frame after it
SENSINGS = (Sensing.learned, Sensing.ccn, Sensing.bernoulli)
SNRS_DB = (60, 40, 20)
SHOWN_RATIO, SHOWN_FRAME, SHOWN_CLIPS = 25, 15, 3  # that frame is furthest from a key frame
MEASURES = {"dB": psnr_db, "SSIM": ssim, "MAE": mean_absolute_error}


def _openers(setup: Setup) -> dict[str, Callable[[], Decoder]]:
    options = setup.networks() | {
        name: DecoderOptions(DecoderName(name)) for name in ("omp", "linear")
    }
    if setup.paper:
        options["paper"] = DecoderOptions(weights=setup.paper)
        options["paper-cnn-alone"] = DecoderOptions(weights=setup.paper / CNN_ALONE)
    return {
        **{name: partial(open_decoder, each, setup.backend) for name, each in options.items()},
        "cnn-alone": partial(CnnAlone, setup.weights, setup.backend),
        "no-memory": partial(NoMemory, setup.weights, setup.backend),
    }


def _takes_part(decoder: str, options: EdgeOptions) -> bool:
    if decoder.startswith("paper"):
        return options.sensing == Sensing.bernoulli and (
            decoder == "paper" or not options.noise_snr
        )
    if decoder in ("cnn-alone", "no-memory"):
        return options.sensing == Sensing.learned and not options.noise_snr
    return not options.noise_snr or (options.sensing != Sensing.ccn and decoder != "best")


def _scores(clips: Sequence[Clip], restored: Sequence[Sequence[Plane]]) -> dict[str, float]:
    return {
        unit: fmean(
            fmean(measure(a.planes[0], b) for a, b in zip(clip.pictures, planes, strict=False))
            for clip, planes in zip(clips, restored, strict=True)
        )
        for unit, measure in MEASURES.items()
    }


def _true_rates(case: str, clips: Sequence[Clip], streams: Sequence[Stream]) -> Iterator[Row]:
    """The paper's CR is a mean of each frame's ratio, which overstates the whole."""
    pixels = sum(picture.format.samples for clip in clips for picture in clip.pictures)
    measurements = sum(stream.measurements for stream in streams)
    yield Row(case, pixels / measurements, "pixels a measurement", "numba")
    yield Row(case, 8 * sum(s.wire_bytes for s in streams) / pixels, "bits a pixel", "numba")


def measure(setup: Setup) -> Iterator[Row]:
    clips = [Clip.read(path, FRAMES_SENT, gray=True).centre(SIDE) for path in setup.clips]
    shown = slice(None, None, -(-len(clips) // SHOWN_CLIPS))
    pictures = {"source": [_shown([p.planes[0] for p in c.pictures]) for c in clips[shown]]}
    by_ratio: dict[str, dict[float, float]] = defaultdict(dict)
    by_noise: dict[str, dict[float, float]] = defaultdict(dict)
    settings = [*product(PAPER_OTHER_COUNTS, [None]), *product([SHOWN_RATIO], SNRS_DB)]
    with ExitStack() as stack:
        openers = _openers(setup)
        opened = cache(lambda name: stack.enter_context(closing(openers[name]())))
        for sensing, (ratio, snr) in product(SENSINGS, settings):
            options = EdgeOptions(cr=ratio, sensing=sensing, noise_snr=snr, detector=setup.detector)
            case = f"{sensing.value}-cr{ratio}" + (f"-snr{snr}" if snr else "")
            names = [n for n in openers if _takes_part(n, options) and setup.wants(f"{case}-{n}")]
            if not names:
                continue
            streams = [clip.stream(options) for clip in clips]
            yield from _true_rates(case, clips, streams)
            for name in names:
                decoder, label = opened(name), f"{sensing.value}, {name}"
                restored = [
                    [
                        picture.planes[0]
                        for picture in islice(stream.restore(decoder), FRAMES_SCORED)
                    ]
                    for stream in streams
                ]
                scores = _scores(clips, restored)
                for unit, score in scores.items():
                    yield Row(f"{case}-{name}", score, unit, decoder.backend_name)
                (by_noise if snr else by_ratio)[label][snr or ratio] = scores["dB"]
                if ratio == SHOWN_RATIO and not snr:
                    pictures[label] = list(map(_shown, restored[shown]))
    if setup.plot:
        _draw(setup, by_ratio, by_noise, pictures)


def _shown(planes: Sequence[Plane]) -> Plane:
    return planes[min(SHOWN_FRAME, len(planes) - 1)]


def _draw(
    setup: Setup,
    by_ratio: Mapping[str, Mapping[float, float]],
    by_noise: Mapping[str, Mapping[float, float]],
    pictures: Mapping[str, Sequence[Plane]],
) -> None:
    from benchmarks.plots import Panel, draw_panels, draw_side_by_side

    panels = [
        Panel("--cr", "luma dB", by_ratio),
        Panel(f"--noise-snr, at --cr {SHOWN_RATIO}", "luma dB", by_noise),
    ]
    draw_panels(panels, setup.next_plot())
    telling = ("source", "bernoulli, paper", "ccn, omp", "learned, linear", "learned, csvideonet")
    chosen = {name: pictures[name] for name in (*telling, "learned, best") if name in pictures}
    draw_side_by_side(chosen, setup.next_plot())
