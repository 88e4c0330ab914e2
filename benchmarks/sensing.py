"""The CCN paper's comparison: grey stills, every operator, and one OMP in both its forms."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from itertools import product
from pathlib import Path
from statistics import fmean
from tempfile import NamedTemporaryFile

import numpy as np

from benchmarks.clips import Clip
from benchmarks.rows import Row
from benchmarks.setup import Setup
from cloud.decoders import Decoder, open_decoder
from cloud.options import DecoderName, DecoderOptions
from edge.ccn_yolo.model import KERNEL_LOG, model_path
from edge.options import EdgeOptions, Sensing
from protocol.sensing.operators import Ccn
from sparsecam.quality import psnr_db, ssim
from sparsecam.roundtrip import Stream

RATE = 0.33
PLOTTED_RATES = (0.1, 0.2, 0.3, 0.4, 0.5)
MAX_PICTURES = 1000  # of a folder; as many as the paper takes from VOC
TRAINING_PICTURES, TRAINING_POINTS = 10, 20
FORMS = {"textbook": True, "weighted": False}
MEASURES = {"dB": psnr_db, "SSIM": ssim}
Lines = dict[tuple[str, str], dict[str, dict[float, float]]]  # by unit and form, then by label


def _scores(stills: Clip, stream: Stream, decoder: Decoder) -> dict[str, float]:
    restored = zip(stills.pictures, stream.restore(decoder), strict=True)
    pairs = [(source.planes[0], picture.planes[0]) for source, picture in restored]
    return {unit: fmean(score(*pair) for pair in pairs) for unit, score in MEASURES.items()}


def measure(setup: Setup) -> Iterator[Row]:
    """With a plot, the first folder is also measured over a range of rates."""
    lines: Lines = defaultdict(lambda: defaultdict(dict))
    with ExitStack() as stack:
        decoders = {
            form: stack.enter_context(
                closing(
                    open_decoder(DecoderOptions(DecoderName.omp, textbook_omp=t), setup.backend)
                )
            )
            for form, t in FORMS.items()
        }
        for folder in setup.data:
            stills = Clip.read(folder, MAX_PICTURES, gray=True)
            plotted = setup.plot is not None and folder == setup.data[0]
            for sensing, rate in product(Sensing, sorted((RATE, *PLOTTED_RATES * plotted))):
                case = f"{stills.name}-{sensing.value}-rate{rate}"
                if not (forms := [form for form in FORMS if setup.wants(f"{case}-{form}")]):
                    continue
                options = EdgeOptions(rate=rate, sensing=sensing, detector=setup.detector)
                stream = stills.stream(options)
                for form in forms:
                    for unit, score in _scores(stills, stream, decoders[form]).items():
                        yield Row(f"{case}-{form}", score, unit, decoders[form].backend_name)
                        if plotted:
                            lines[unit, form][sensing.value][rate] = score
        if setup.plot:
            from benchmarks.plots import Panel, draw_panels

            panels = [Panel(f"--rate, {form} OMP", unit, of) for (unit, form), of in lines.items()]
            draw_panels(panels, setup.next_plot())
            if (log := model_path(setup.detector).with_name(KERNEL_LOG)).exists():
                stills = Clip.read(setup.data[0], TRAINING_PICTURES, gray=True)
                curves = _over_training(log, stills, decoders)
                draw_panels([Panel("step", *curve) for curve in curves], setup.next_plot())


def _over_training(
    log: Path, stills: Clip, decoders: Mapping[str, Decoder]
) -> Sequence[tuple[str, Mapping[str, Mapping[float, float]]]]:
    """Each sensing kernel's coherence and PSNR through the first stage of a detector's training."""
    curves: dict[str, dict[str, dict[float, float]]] = defaultdict(lambda: defaultdict(dict))
    entries = [json.loads(line) for line in log.read_text().splitlines()]
    for entry in entries[:: -(-len(entries) // TRAINING_POINTS)]:
        for index, kernel in enumerate(entry["kernels"]):
            label, step = f"kernel {index}", entry["step"]
            curves["coherence"][label][step] = entry["coherence"][index]
            operator = Ccn.of(np.array(kernel), 16)
            with NamedTemporaryFile(buffering=0) as file:
                file.write(operator.to_bytes())
                stream = stills.stream(EdgeOptions(rate=RATE, operator=file.name))
            for form, decoder in decoders.items():
                curves[f"dB, {form} OMP"][label][step] = stills.psnr_db(stream.restore(decoder))
    return list(curves.items())
