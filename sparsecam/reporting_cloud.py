"""The cloud process of `run`: an ordinary cloud that also scores its frames against the source."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from multiprocessing.connection import Connection
from pathlib import Path
from threading import Event, Lock, Thread
from typing import Any

from cloud.options import DecoderName
from cloud.reconstruction import RestoredFrame
from cloud.renderer import Observer, Renderer
from cloud.service import serve
from cloud.store import Recording
from cloud.video_series import VIDEO_SECONDS
from edge.sources import open_source
from protocol.pictures import Frame
from sparsecam.first_use import load_decoder
from sparsecam.local_cloud import LocalJob, Report
from sparsecam.process import USER_ERRORS, describe
from sparsecam.quality import psnr_db


class _Reporter(Observer):
    def __init__(self, job: LocalJob, recording: bytes, live: bool, parent: Connection) -> None:
        self.renderer = Renderer(
            job.decoding,
            job.backend,
            self,
            boxes=job.boxes,
            video_seconds=VIDEO_SECONDS if live else math.inf,
            only=recording,
        )
        self._parent = parent
        self._originals = None if live else self._read_again(job)
        self._watching = live or job.link is not None
        self._read = 0
        self._report, self._lock = Report(), Lock()

    @staticmethod
    def _read_again(job: LocalJob) -> Iterator[Frame]:
        logging.getLogger("edge").setLevel(logging.ERROR)  # the edge has reported any damage
        with open_source(job.source, gray=job.sending.gray) as source:
            yield from source

    def tell(self, **news: Any) -> None:
        with self._lock, suppress(ConnectionError):
            self._report = replace(self._report, **news)
            self._parent.send(self._report)

    def watches(self, recording: Recording) -> bool:
        """Only a camera or a simulated link raises the question of lag."""
        return self._watching

    def frame_shown(self, recording: Recording, frame: RestoredFrame) -> None:
        if self.watches(recording):
            start_s = time.monotonic() - frame.notes.time_us / 1e6
            self.tell(latest_start_s=max(start_s, self._report.latest_start_s or start_s))

    def frame_written(self, recording: Recording, frame: RestoredFrame) -> None:
        psnr = 0.0
        if self._originals:
            original = next(islice(self._originals, frame.notes.index - self._read, None))
            psnr = psnr_db(original.picture.planes[0], frame.picture.planes[0])
            self._read = frame.notes.index + 1
        self.tell(frames=self._report.frames + 1, psnr_sum_db=self._report.psnr_sum_db + psnr)

    def recording_finished(self, recording: Recording, videos: list[Path]) -> None:
        self.tell(videos=videos, backend=self.renderer.backend_name)

    def recording_failed(self, recording: Recording, error: Exception) -> None:
        raise error


def serve_and_report(job: LocalJob, parent: Connection) -> None:
    if reconstructs := job.decoding.decoder != DecoderName.none:
        load_decoder()
    try:
        recording, live = parent.recv()
    except EOFError:
        return
    stop = Event()

    def stop_with_parent() -> None:
        parent.poll(None)
        stop.set()

    Thread(target=stop_with_parent, daemon=True).start()
    reporter = _Reporter(job, recording, live, parent)
    try:
        serve(
            "tcp://127.0.0.1:*",
            job.store,
            reporter.renderer if reconstructs else None,
            stop,
            on_listening=lambda address: reporter.tell(address=address),
        )
    except USER_ERRORS as error:
        reporter.tell(error=describe(error))
