"""A stand-in for a live camera."""

import time
from dataclasses import dataclass, field
from threading import Event

import numpy as np

import edge.sources
from protocol.pictures import Frame, Picture, PictureFormat
from tests.clips import moving_picture


@dataclass
class Camera:
    """Gives `frames`, then ends or stalls. Calling it makes it this process's only source."""

    frames: int = 10**9
    fps: int = 30
    speed: float = 1  # times real time
    side: int = 32
    noisy: bool = False
    stalls: bool = False
    missed: dict = field(default_factory=dict)  # by the frame that they precede
    outages: tuple = ()  # the frames that follow five seconds without any
    before_frame: object = None

    live, state, frame_count = True, "connecting", None

    def __call__(self):
        self._interrupted = Event()
        edge.sources.open_source = lambda *_, **__: self

    @property
    def frame_interval_us(self):
        return 1_000_000 // self.fps

    def __iter__(self):
        form, rng = PictureFormat(self.side, self.side, gray=True), np.random.default_rng(0)
        pictures = [moving_picture(form, index) for index in range(8)]
        started_s, time_us = time.monotonic(), 0
        for index in range(self.frames):
            missed, outage = self.missed.get(index, 0), index in self.outages
            time_us += missed * self.frame_interval_us + outage * 5_000_000
            due_s = started_s + index / self.fps / self.speed
            if self._interrupted.wait(max(0, due_s - time.monotonic())):
                return
            if self.before_frame:
                self.before_frame(index)
            self.state, picture = "streaming", pictures[index % 8]
            if self.noisy:
                picture = Picture(form, (rng.integers(0, 256, form.plane_shapes[0], np.uint8),))
            yield Frame(picture, time_us, missed, outage)
            time_us += self.frame_interval_us
        if self.stalls:
            self.state = "stalled"
            self._interrupted.wait()

    def interrupt(self):
        self._interrupted.set()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        pass
