"""One recording: source, detector and encoder, each on its own thread, into the spool."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Generator, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import islice
from threading import Event

from edge.ccn_yolo.detector import Detector, open_model, wanted_classes
from edge.ccn_yolo.model import model_path
from edge.congestion import Congestion
from edge.encoder import Encoder
from edge.options import NO_DETECTOR, EdgeOptions
from edge.rate import plan_rate
from edge.sources import Source
from edge.spool import Spool
from protocol.chunks import ChunkEncoder
from protocol.detections import Detections
from protocol.messages import pack
from protocol.pictures import Frame
from protocol.stages import in_background
from trt_engines.backend import Backend


@dataclass
class Tally:
    """What has been captured so far. `pixels` and `measurements` count every plane."""

    frames: int = 0
    pixels: int = 0
    luma_pixels: int = 0
    measurements: int = 0
    duration_us: int = 0
    objects: Counter[str] = field(default_factory=Counter)
    detector_backend: str | None = None


class Capture:
    """Checks the options on creation, so that a mistake shows before anything is written."""

    def __init__(self, source: Source, options: EdgeOptions, backend: Backend) -> None:
        self.tally = Tally()
        self.congestion = Congestion()
        self._source, self._options, self._backend = source, options, backend
        self._plan = plan_rate(options)
        self._model = None
        if options.detector != NO_DETECTOR:
            self._model = open_model(model_path(options.detector), options.class_names)
            wanted_classes(self._model.labels, options.wanted_classes)
        labels = self._model.labels if self._model else ()
        self.hello = self._plan.hello(options.camera, source.frame_interval_us, labels)

    def record(self, spool: Spool, stop: Event) -> None:
        """Runs until the source ends or `stop` is set. What was captured is kept on any error."""
        encoder, tally = Encoder(self.hello, self._plan), self.tally
        with (
            in_background(self._paced(stop), depth=2) as frames,
            in_background(self._detected(frames), depth=2) as detected,
            ExitStack() as ending,
        ):
            for frame, detections in detected:
                if not tally.frames:
                    spool.begin(self.hello)
                    ending.callback(self._end, encoder.chunks, spool)
                carried = None
                # An unpaced file has no live view to keep up with.
                if self._plan.bits_per_s and not self._options.fast:
                    carried = self.congestion.allowed(self._plan.bits_per_s, time.monotonic())
                for chunk in encoder.add(frame, detections, carried):
                    self.congestion.spooled(chunk.number, 8 * len(pack(chunk)), time.monotonic())
                    spool.add(chunk)
                form = frame.picture.format
                tally.duration_us = frame.time_us + self.hello.frame_interval_us
                tally.pixels += form.samples
                tally.luma_pixels += form.width * form.height
                tally.objects.update(() if detections.held else detections.labels)
                tally.frames = encoder.chunks.frames
                tally.measurements = encoder.chunks.measurements

    def _end(self, encoder: ChunkEncoder, spool: Spool) -> None:
        for chunk in encoder.flush():
            spool.add(chunk)
        spool.end(self.hello)

    def _paced(self, stop: Event) -> Generator[Frame, None, None]:
        started_s = time.monotonic()
        for frame in islice(self._source, self._options.limit):
            due_s = 0 if self._options.fast else started_s + frame.time_us / 1e6
            if stop.wait(max(0, due_s - time.monotonic())):
                return
            yield frame

    def _detected(self, frames: Iterable[Frame]) -> Generator[tuple[Frame, Detections], None, None]:
        if self._model is None:
            yield from ((frame, Detections()) for frame in frames)
            return
        confidence, classes = self._options.confidence, self._options.wanted_classes
        with Detector(self._model, confidence, self._backend, classes) as detector:
            held, held_format = Detections(), None
            for index, frame in enumerate(frames):
                # Boxes from a picture of another size would point at nothing.
                if index % self._options.detect_every and frame.picture.format == held_format:
                    yield frame, held
                    continue
                found = detector(frame.picture)
                held, held_format = replace(found, held=True), frame.picture.format
                self.tally.detector_backend = detector.runner.backend.value
                yield frame, found
