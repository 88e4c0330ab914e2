"""A live camera of any kind, read on a thread of its own that reconnects for ever."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import pairwise
from statistics import median
from threading import Condition, Event, Thread

from edge.sources.backlog import Backlog
from edge.sources.feed import Denied, Feed, Shot, Unavailable
from edge.sources.live_timeline import LiveTimeline
from edge.sources.source import DEFAULT_INTERVAL_US, Source
from protocol.pictures import Frame

log = logging.getLogger(__name__)

OPENING_WAIT_S = 2.0
FIRST_RETRY_S, LAST_RETRY_S = 0.25, 5.0
DENIED_RETRY_S = 60.0  # cameras lock an account after a few quick failures
_FRAMES_FOR_RATE = 6
_BURST_STEP_US = 3000  # frames this close were held up together, and say nothing of the rate
_CLOSING_WAIT_S = 0.5


class LiveSource(Source):
    """Opening waits briefly for the camera's rate, and no longer than the first failure."""

    live = True
    damage = None
    frame_count = None
    frame_interval_us = DEFAULT_INTERVAL_US  # until the first few frames have shown it

    def __init__(self, name: str, feed: Feed, timeout_s: float) -> None:
        self._name, self._feed, self._timeout_s = name, feed, timeout_s
        self._backlog, self._timeline = Backlog(), LiveTimeline()
        self._changed, self._stop = Condition(), Event()
        self._state = "connecting"
        self._heard_s = time.monotonic()  # the last frame, or the start of this attempt
        self._first_times_us: list[int] = []
        self._problems_logged: set[str] = set()
        self._error: Exception | None = None
        # A daemon, because nothing can wake FFmpeg or GStreamer from a read before its timeout.
        self._thread = Thread(target=self._run, name="camera", daemon=True)
        self._thread.start()
        with self._changed:
            self._changed.wait_for(
                lambda: (
                    len(self._first_times_us) == _FRAMES_FOR_RATE or self.problem or self._error
                ),
                OPENING_WAIT_S,
            )
            if self._error:
                raise self._error

    @property
    def state(self) -> str:  # type: ignore[override]
        return "stalled" if self._silent_for(self._timeout_s) else self._state

    def __iter__(self) -> Iterator[Frame]:
        while frame := self._next_frame():
            yield frame

    def interrupt(self) -> None:
        self._stop.set()
        with self._changed:
            self._changed.notify_all()

    def close(self) -> None:
        """A connection that is blocked closes by itself, at its timeout."""
        self.interrupt()
        self._thread.join(_CLOSING_WAIT_S)

    def _next_frame(self) -> Frame | None:
        with self._changed:
            while not self._stop.is_set():
                if self._backlog:
                    return self._backlog.take(time.monotonic())
                if self._error:
                    raise self._error
                if self._silent_for(self._timeout_s):  # a device's read has no timeout
                    self._report_silence()
                self._changed.wait(self._timeout_s / 4)
        return None

    def _run(self) -> None:
        try:
            self._keep_connected()
        except Exception as error:
            with self._changed:
                self._error = error
                self._changed.notify_all()

    def _keep_connected(self) -> None:
        retry_s = FIRST_RETRY_S
        while not self._stop.is_set():
            self._heard_s = started_s = time.monotonic()
            failure = self._read_connection()
            if self._stop.is_set():
                return
            if isinstance(failure, Denied) and not self._first_times_us:
                raise failure
            if self._heard_s - started_s > LAST_RETRY_S:  # it worked for a while
                retry_s = FIRST_RETRY_S
            with self._changed:
                # FFmpeg has many names for a timeout, and its clock starts a little before ours.
                if self._silent_for(0.9 * self._timeout_s):
                    self._report_silence()
                else:
                    self._report("connecting", str(failure))
                self._heard_s = math.inf
            self._stop.wait(DENIED_RETRY_S if isinstance(failure, Denied) else retry_s)
            retry_s = min(2 * retry_s, LAST_RETRY_S)

    def _read_connection(self) -> Unavailable:
        self._timeline.reconnected()
        try:
            with closing(self._feed(self._stop)) as shots:
                for shot in shots:
                    self._accept(shot)
        except Unavailable as failure:
            return failure.with_traceback(None)  # which would keep the decoder's buffers alive
        return Unavailable(f"{self._name} ended its stream")

    def _accept(self, shot: Shot) -> None:
        time_us = self._timeline.place(shot.stamp_us, round(shot.arrival_s * 1e6))
        with self._changed:
            frame = Frame(shot.picture, time_us, shot.missed, self.state != "streaming")
            self._mark_streaming()
            self._note_time(time_us)
            self._backlog.put(frame, self._heard_s)
            self._changed.notify_all()

    def _note_time(self, time_us: int) -> None:
        times_us = self._first_times_us
        if not times_us or (
            len(times_us) < _FRAMES_FOR_RATE and time_us - times_us[-1] > _BURST_STEP_US
        ):
            times_us.append(time_us)
            self.frame_interval_us = _nominal_interval_us(times_us)

    def _mark_streaming(self) -> None:
        if self.problem:
            log.info("%s is streaming", self._name)
            self._problems_logged.clear()
        self._state, self.problem, self._heard_s = "streaming", None, time.monotonic()

    def _silent_for(self, seconds: float) -> bool:
        return time.monotonic() - self._heard_s > seconds

    def _report_silence(self) -> None:
        self._report("stalled", f"{self._name} stalled: no picture for {self._timeout_s:g} s")

    def _report(self, state: str, problem: str) -> None:
        if problem not in self._problems_logged:
            self._problems_logged.add(problem)
            log.warning("%s; trying again until it streams", problem)
        self._state, self.problem = state, problem
        self._changed.notify_all()


def _nominal_interval_us(times_us: list[int]) -> int:
    steps_us = [later - earlier for earlier, later in pairwise(times_us)]
    rate = round(1e6 / median(steps_us)) if steps_us else 0
    return round(1e6 / rate) if rate else DEFAULT_INTERVAL_US
