"""One recording: source, detector and encoder, each on its own thread, into the spool."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Generator
from dataclasses import dataclass, field, replace
from itertools import islice
from threading import Event

from edge.analysis import Analysed, Analysis
from edge.congestion import Congestion
from edge.encoder import Encoder, trial_frames
from edge.options import EdgeOptions
from edge.rate import plan_rate
from edge.sources import Source
from edge.spool import Spool
from protocol.detections import Detections
from protocol.errors import SparsecamError
from protocol.messages import MAX_MESSAGE_BYTES, Chunk, pack
from protocol.pictures import Frame
from protocol.stages import in_background
from trt_engines.backend import Backend

CLOCK_STEP_S = 2.0  # more than any adjustment of a clock's speed explains
CAMERA_PAUSE_S = 0.2  # then the chunk in the making goes out, as its next frame may never come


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
        self.source, self._options = source, options
        self.paced = source.live or not options.fast
        self.started_s: float | None = None  # the first frame's monotonic time
        self._clock_offset_s = 0.0
        self._warm = False
        self._plan = plan_rate(options)
        self._analysis = Analysis(options, self._plan, backend)
        self.hello = self._plan.hello(
            options.camera, source.frame_interval_us, self._analysis.labels
        )

    def warm_up(self) -> None:
        if self._warm:
            return
        self._warm = True
        encoder = Encoder(self.hello, self._plan)
        for frame in trial_frames():
            encoder.add(frame, Detections())

    def record(self, spool: Spool, stop: Event) -> None:
        """Runs until the source ends or `stop` is set. What was captured is kept on any error."""
        encoder, cut_short = None, True
        if self.paced:  # or the first frames would queue, or be dropped, while the kernels load
            self.warm_up()
        with (
            in_background(self._paced(stop), depth=2) as frames,
            in_background(self._analysis(frames), depth=2) as analysed,
        ):
            try:
                for each in analysed:
                    if encoder is None:
                        spool.begin(self.hello)
                        encoder = Encoder(self.hello, self._plan)
                    self._keep(self._encoded(encoder, each), spool, stop)
                    self._count(encoder, each.frame, each.detections)
                    if self.source.live and not analysed.comes_within(CAMERA_PAUSE_S):
                        self._keep(encoder.chunks.flush(), spool, stop)
                cut_short = False
            finally:
                self.source.interrupt()  # or leaving would wait for a silent camera
                if encoder is not None:
                    self._keep(encoder.chunks.flush(), spool, stop)
                    spool.end(self.hello, cut_short=cut_short)

    def _encoded(self, encoder: Encoder, each: Analysed) -> list[Chunk]:
        # Only a camera's stream, or one under --bitrate in real time, may depend on the link.
        wanted, now_s = self._plan.bits_per_s if self.paced else None, time.monotonic()
        carried = self.congestion.allowed(wanted, now_s) if wanted else None
        key = bool(wanted or self.source.live) and self.congestion.wants_key(
            now_s, adapts=bool(wanted)
        )
        return encoder.add(each.frame, each.detections, carried, key=key, measured=each.measured)

    def _keep(self, chunks: list[Chunk], spool: Spool, stop: Event) -> None:
        for chunk in chunks:
            if (size := len(pack(chunk))) > MAX_MESSAGE_BYTES:
                raise SparsecamError(
                    f"a frame takes {size >> 20} MiB, past the limit of {MAX_MESSAGE_BYTES >> 20}: "
                    "lower the quality or the picture size"
                )
            offset_s = time.time() - time.monotonic()
            if abs(offset_s - self._clock_offset_s) > CLOCK_STEP_S:
                spool.note_clock_step(chunk.recording)
            self._clock_offset_s = offset_s
            is_key = chunk.format is not None
            self.congestion.spooled(chunk.number, 8 * size, is_key, time.monotonic())
            spool.add(chunk, wait_until=None if self.source.live else stop)

    def _count(self, encoder: Encoder, frame: Frame, detections: Detections) -> None:
        tally, form = self.tally, frame.picture.format
        tally.duration_us = frame.time_us + self.hello.frame_interval_us
        tally.pixels += form.samples
        tally.luma_pixels += form.width * form.height
        tally.objects.update(() if detections.held else detections.labels)
        tally.detector_backend = self._analysis.detector_backend
        tally.frames = encoder.chunks.frames
        tally.measurements = encoder.chunks.measurements

    def _paced(self, stop: Event) -> Generator[Frame, None, None]:
        for frame in islice(self.source, self._options.limit):
            if self.started_s is None:
                self.started_s = self._start()
            waits = self.paced and not self.source.live
            due_s = self.started_s + frame.time_us / 1e6 if waits else 0
            if stop.wait(max(0, due_s - time.monotonic())):
                return
            yield frame

    def _start(self) -> float:
        """A camera may have been down until now, and only now tells its frame rate."""
        now_s, clock_s = time.monotonic(), time.time()
        self._clock_offset_s = clock_s - now_s
        self.hello = replace(
            self.hello,
            started_us=max(0, round(clock_s * 1e6)),
            frame_interval_us=self.source.frame_interval_us,
        )
        return now_s
