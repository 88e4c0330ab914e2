"""Frames to boxes, beside the model given as --detector; and what ccn sensing adds to that."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from statistics import median

import numpy as np

from benchmarks.clips import Clip
from benchmarks.rows import Row
from benchmarks.setup import Setup
from benchmarks.timing import Stopwatch
from edge.ccn_yolo.detector import Detector, open_model
from edge.ccn_yolo.model import SHIPPED_MODEL, model_path
from edge.options import NO_DETECTOR, EdgeOptions, Sensing
from edge.rate import plan_rate
from protocol.codec.layout import Layout
from protocol.codec.sensors import new_sensor
from protocol.pictures import Picture

FRAMES, ROUNDS = 50, 3


def _median_seconds(
    pictures: Sequence[Picture], works: Mapping[str, Callable[[Picture], object]]
) -> dict[str, float]:
    """The works take turns on each picture, so that a busy moment slows them all alike."""
    watch = Stopwatch[str]()
    for picture in [*pictures] * ROUNDS:
        for name, work in works.items():
            with watch.timing(name):
                work(picture)
    return {name: median(values) for name, values in watch.seconds.items()}


def _ccn_sensing(picture: Picture) -> Callable[[Picture], object]:
    """Measures every block of every plane at rate 0.33, as the edge does before it quantises."""
    plan = plan_rate(EdgeOptions(rate=0.33, sensing=Sensing.ccn))
    layout = Layout(picture.format, plan.operator, plan.schedule)
    sensor = new_sensor(layout)
    steps, everything = np.ones(layout.blocks, np.float32), np.ones(layout.blocks, np.bool_)
    return lambda each: sensor.sense(each, True, steps, everything)


def measure(setup: Setup) -> Iterator[Row]:
    clip = Clip.read(setup.clips[0], FRAMES)
    form, peer = clip.pictures[0].format, SHIPPED_MODEL
    if setup.detector != NO_DETECTOR:
        peer = model_path(setup.detector)
    with ExitStack() as stack:
        detectors = {
            str(path): stack.enter_context(
                Detector(open_model(path), EdgeOptions().confidence, setup.backend)
            )
            for path in dict.fromkeys((SHIPPED_MODEL, peer))
        }
        ours = detectors[str(SHIPPED_MODEL)]
        fitted = ours.model.fit(clip.pictures[0])
        seconds = _median_seconds(
            clip.pictures, {**detectors, "network": lambda _: ours.runner(fitted.tensor)}
        )
        case, backend = f"{form.width}x{form.height}", ours.backend.value
        beside = (peer.name, 1 / seconds[str(peer)]) if peer != SHIPPED_MODEL else (None, None)
        yield Row(case, 1 / seconds[str(SHIPPED_MODEL)], "fps", backend, *beside)
        yield Row(f"{case}-network-alone", 1 / seconds["network"], "fps", backend)
        added = 100 * (seconds[str(SHIPPED_MODEL)] / seconds["network"] - 1)
        yield Row(f"{case}-pre-and-post", added, "% added to the network", backend)

        small = clip.resized(fitted.width, fitted.height).pictures
        seconds = _median_seconds(small, {"detect": ours, "sense": _ccn_sensing(small[0])})
        added = 100 * seconds["sense"] / seconds["detect"]
        yield Row(f"{fitted.width}x{fitted.height}-ccn", added, "% added to detection", backend)
