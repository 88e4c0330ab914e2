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
from cloud.options import DecoderName, DecoderOptions
from cloud.reconstruction import RestoredFrame
from cloud.renderer import Observer, Renderer
from cloud.service import serve
from cloud.store import Recording
from cloud.video_series import VIDEO_SECONDS
from edge.camera import operate
from edge.capture import Capture
from edge.field_options import FieldOptions
from edge.options import EdgeOptions
from edge.sources import Source
from edge.spool import Spool
from edge.uplink import Uplink
from protocol.link import edge_socket
from protocol.pictures import Frame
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
    with (
        edge_socket(address, None) as socket,
        Source(path.name, playing) as source,
        Spool(spool_folder, options.camera, FieldOptions().spool_bytes) as spool,
    ):
        capture = Capture(source, options, backend)
        operate(capture, spool, Uplink(socket, spool, capture), Event())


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
    """What `sparsecam cloud --http off` does."""
    renderer = None
    if decoding.decoder != DecoderName.none:
        reporter = _Reporter(parent)
        renderer = Renderer(decoding, backend, reporter, boxes=False, video_seconds=VIDEO_SECONDS)

    def on_listening(address: str) -> None:
        parent.send(Listening(address, renderer.backend_name if renderer else None))

    serve("tcp://127.0.0.1:*", store, renderer, Event(), on_listening=on_listening)
