"""An edge at work: it records into the spool and empties the spool into the link."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event
from typing import NamedTuple

from edge.capture import Capture
from edge.field_options import FieldOptions
from edge.spool import Spool
from edge.uplink import Uplink
from protocol.link import Socket

log = logging.getLogger(__name__)

LAST_DELIVERY_S = 1.0  # after a stop; what is left then goes out at the next start


class Delivery(NamedTuple):
    complete: bool
    bytes_sent: int


def operate(
    capture: Capture,
    socket: Socket,
    spool_folder: Path,
    field: FieldOptions,
    stop: Event,
    on_turn: Callable[[], None] = lambda: None,
) -> Delivery:
    """Runs until the cloud has acknowledged everything, or `stop` is set."""
    with Spool(spool_folder, capture.hello.camera, field.spool_bytes) as spool:
        uplink = Uplink(socket, spool, capture)
        _record_and_send(capture, spool, uplink, stop, on_turn)
        return Delivery(not spool.recordings(), uplink.bytes_sent)


def _record_and_send(
    capture: Capture, spool: Spool, uplink: Uplink, stop: Event, on_turn: Callable[[], None]
) -> None:
    halt = Event()
    with ThreadPoolExecutor(1) as pool:
        recording = pool.submit(capture.record, spool, halt)
        try:
            while not recording.done() or (spool.recordings() and not recording.exception()):
                if stop.is_set():
                    break
                uplink.pump()
                on_turn()
        finally:
            halt.set()
            capture.source.interrupt()

    deadline_s = time.monotonic() + LAST_DELIVERY_S
    while spool.recordings() and time.monotonic() < deadline_s:
        uplink.pump()
    recording.result()
    if spool.recordings():
        log.warning("undelivered chunks stay in %s for the next start", spool.path.parent)
