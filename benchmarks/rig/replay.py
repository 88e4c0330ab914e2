"""Many cameras for little CPU: one process sends each a copy of one edge's recording."""

from __future__ import annotations

import secrets
import time
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

from benchmarks.children import in_a_child
from benchmarks.footage import camera_file
from benchmarks.rig.nodes import Playing, Ready, sleep_until
from benchmarks.rig.timetable import Timetable
from benchmarks.setup import Setup
from benchmarks.sizes import Size
from edge.capture import Capture
from edge.field_options import FieldOptions
from edge.options import EdgeOptions
from edge.sources import Source
from edge.spool import Spool
from edge.status import EVERY_S as STATUS_EVERY_S
from protocol.errors import SparsecamError
from protocol.link import Socket, edge_socket
from protocol.messages import (
    RECORDING_ID_BYTES,
    Chunk,
    End,
    Hello,
    Message,
    Refusal,
    Status,
    pack,
    unpack,
    unpack_as,
)
from trt_engines.backend import Backend


@dataclass(frozen=True)
class Tape:
    hello: Hello
    chunks: list[Chunk]


def _record(path: Path, options: EdgeOptions, backend: Backend, timetable: Timetable) -> Tape:
    with (
        TemporaryDirectory(dir=path.parent) as folder,
        Source(path.name, Playing(path, timetable.end_frame, timetable.interval_us)) as source,
        Spool(Path(folder), options.camera, FieldOptions().spool_bytes) as spool,
    ):
        capture = Capture(source, replace(options, fast=True), backend)
        capture.record(spool, Event())
        token = capture.hello.recording
        packed = (spool.message(token, n) for n in spool.numbers(token, 0, timetable.end_frame))
        return Tape(capture.hello, [unpack_as(Chunk, data) for data in packed if data])


def record(setup: Setup, size: Size, timetable: Timetable) -> Tape:
    """All that an edge sends for one of the timetable's cameras, objects included."""
    path = camera_file(setup, size)
    return in_a_child(partial(_record, path, setup.sending(), setup.backend, timetable))[0]


def _messages(tape: Tape, timetable: Timetable, camera: int) -> list[tuple[int, Message]]:
    """Each with the frame that completes it."""
    token, end = secrets.token_bytes(RECORDING_ID_BYTES), timetable.end_frame
    started_us, name = time.time_ns() // 1000, str(camera)
    messages: list[tuple[int, Message]] = [
        (0, replace(tape.hello, recording=token, camera=name, started_us=started_us))
    ]
    for frame in range(0, end, max(1, round(STATUS_EVERY_S * 1e6 / timetable.interval_us))):
        elapsed_us = frame * timetable.interval_us
        messages.append(
            (frame, Status(token, name, True, "streaming", None, elapsed_us, 0, 0, 0, 0))
        )
    messages += [(chunk.end_frame - 1, replace(chunk, recording=token)) for chunk in tape.chunks]
    return [*messages, (end - 1, End(token, len(tape.chunks) + 1, end))]


def _send(socket: Socket, message: Message) -> None:
    socket.send(pack(message))
    while socket.poll(0):
        if isinstance(answer := unpack(socket.recv()), Refusal):
            raise SparsecamError(f"the cloud refused a message: {answer.reason}")


def replay(tape: Tape, timetable: Timetable, address: str, parent: Connection) -> None:
    with ExitStack() as stack:
        plan = []
        for camera in range(timetable.cameras):
            socket = stack.enter_context(edge_socket(address, None))
            for frame, message in _messages(tape, timetable, camera):
                if frame < timetable.warm_up:
                    _send(socket, message)
                else:
                    plan.append((timetable.due_s(camera, frame), socket, message))
        parent.send(Ready(timetable.cameras))
        start_s = parent.recv()
        for due_s, socket, message in sorted(plan, key=lambda entry: entry[0]):
            sleep_until(start_s + due_s)
            _send(socket, message)
        parent.poll(None)  # closing a socket would drop what it has not sent
