"""What is worked out of each frame before the encoder: its objects and, on a GPU, measurements."""

from __future__ import annotations

from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

from edge.ccn_yolo.model import model_path
from edge.front.device import DeviceFront, Measured
from edge.options import NO_DETECTOR, EdgeOptions
from edge.rate import RatePlan
from protocol.detections import Detections
from protocol.pictures import Frame
from trt_engines.backend import Backend


class Analysed(NamedTuple):
    frame: Frame
    detections: Detections
    measured: Measured | None


class Analysis:
    """Checks the detector's options on creation, and opens its back end when it is called."""

    def __init__(self, options: EdgeOptions, plan: RatePlan, backend: Backend) -> None:
        self._options, self._plan, self._backend = options, plan, backend
        self.detector_backend: str | None = None
        self._model = None
        if options.detector != NO_DETECTOR:
            # Loads compiled kernels: before the first frame, and only for an edge that detects.
            from edge.ccn_yolo.detector import open_model, wanted_classes

            self._model = open_model(model_path(options.detector), options.class_names)
            wanted_classes(self._model.labels, options.wanted_classes)
        self.labels = self._model.labels if self._model else ()

    def __call__(self, frames: Iterable[Frame]) -> Generator[Analysed, None, None]:
        if self._model is None:
            with closing(DeviceFront(self._backend, self._plan)) as front:
                yield from (Analysed(f, Detections(), front(f.picture).measured) for f in frames)
            return
        from edge.ccn_yolo.detector import Detector

        confidence, classes = self._options.confidence, self._options.wanted_classes
        with Detector(self._model, confidence, self._backend, classes, self._plan) as detector:
            held, held_format = Detections(), None
            for index, frame in enumerate(frames):
                # Boxes from a picture of another size would point at nothing.
                if index % self._options.detect_every and frame.picture.format == held_format:
                    yield Analysed(frame, held, detector.front(frame.picture).measured)
                    continue
                found, measured = detector.detect_and_sense(frame.picture)
                held, held_format = replace(found, held=True), frame.picture.format
                self.detector_backend = detector.backend.value
                yield Analysed(frame, found, measured)
