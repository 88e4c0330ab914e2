"""The processes of a trial. A camera is named by its number. Times are `time.monotonic`."""

from __future__ import annotations

import time
from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from pathlib import Path
from threading import Event
from typing import NamedTuple

from benchmarks.footage import looped
from benchmarks.rig.timetable import Timetable
from cloud.options import DecoderOptions
from cloud.reconstruction import RestoredFrame
from cloud.renderer import Observer
from cloud.store import Recording
from cloud.web.options import HttpOptions
from edge.camera import operate
from edge.capture import Capture
from edge.field_options import FieldOptions
from edge.options import EdgeOptions
from edge.sources import Source
from protocol.link import edge_socket
from protocol.pictures import Frame
from sparsecam.whole_cloud import CloudJob, run_cloud
from trt_engines.backend import Backend


class Listening(NamedTuple):
    address: str
    backend: str | None


class Ready(NamedTuple):
    """These cameras have sent their warm-up, and wait to be told the start."""

    cameras: int


class Written(NamedTuple):
    camera: int
    frame: int
    at_s: float


def sleep_until(due_s: float) -> None:
    time.sleep(max(0, due_s - time.monotonic()))


@dataclass
class Playing:
    """Reads a file in a loop. `before(index)` is called ahead of decoding each frame."""

    path: Path
    frame_count: int | None
    frame_interval_us: int
    before: Callable[[int], None] = lambda _: None
    damage = None

    def frames(self) -> Generator[Frame, None, None]:
        frames = looped(self.path, self.frame_count or 0, self.frame_interval_us)
        for index in range(self.frame_count or 0):
            self.before(index)
            yield next(frames)

    def close(self) -> None:
        pass


def edge(
    path: Path,
    options: EdgeOptions,
    backend: Backend,
    timetable: Timetable,
    camera: int,
    address: str,
    spool_folder: Path,
    parent: Connection,
) -> None:
    """What `sparsecam edge` does, with a source that keeps to the timetable."""
    start_s = 0.0

    def wait_for_frame(index: int) -> None:
        nonlocal start_s
        if index == timetable.warm_up:
            parent.send(Ready(1))
            start_s = parent.recv()
        sleep_until(start_s + timetable.due_s(camera, index))

    options = replace(options, camera=str(camera), fast=not timetable.paced)
    playing = Playing(path, timetable.end_frame, timetable.interval_us, wait_for_frame)
    with edge_socket(address, None) as socket, Source(path.name, playing) as source:
        operate(Capture(source, options, backend), socket, spool_folder, FieldOptions(), Event())


class _Reporter(Observer):
    def __init__(self, parent: Connection) -> None:
        self._parent = parent

    def watches(self, recording: Recording) -> bool:
        return False

    def frame_written(self, recording: Recording, frame: RestoredFrame) -> None:
        self._parent.send(Written(int(recording.hello.camera), frame.notes.index, time.monotonic()))

    def recording_failed(self, recording: Recording, error: Exception) -> None:
        raise error


def cloud(store: Path, decoding: DecoderOptions, backend: Backend, parent: Connection) -> None:
    run_cloud(
        CloudJob(store, "tcp://127.0.0.1:*", decoding, backend, HttpOptions("off")),
        Event(),
        lambda *listening: parent.send(Listening(*listening)),
        _Reporter(parent),
    )
