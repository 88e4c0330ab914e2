"""Frames to boxes, with pre- and post-processing."""

from __future__ import annotations

from collections.abc import Iterator

from benchmarks.clips import Clip, best_seconds
from benchmarks.rows import Row
from benchmarks.setup import Setup
from edge.ccn_yolo.detector import Detector, open_model
from edge.ccn_yolo.model import model_path
from edge.options import EdgeOptions

FRAMES = 50


def measure(setup: Setup) -> Iterator[Row]:
    pictures = Clip.read(setup.clips[0], FRAMES).pictures
    form = pictures[0].format
    model = open_model(model_path(setup.detector))
    with Detector(model, EdgeOptions().confidence, setup.backend) as detector:
        fps = len(pictures) / best_seconds(lambda: list(map(detector, pictures)))
        yield Row(f"{form.width}x{form.height}", fps, "fps", detector.runner.backend.value)
