"""A cloud at work: it receives on this thread and reconstructs on others."""

from __future__ import annotations

import logging
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from threading import Event

import zmq

from cloud.intake import Intake
from cloud.receiver import receive
from cloud.renderer import Renderer
from cloud.store import StoreWriter
from protocol.errors import SparsecamError
from protocol.link import Roster, cloud_socket

log = logging.getLogger(__name__)

RENDER_RETRY_S = 30.0


def serve(
    address: str,
    store: Path,
    renderer: Renderer | None,
    stop: Event,
    *,
    keys: Path | None = None,
    outlive_write_errors: bool = True,
    on_listening: Callable[[str], None],
) -> None:
    """Runs until `stop` is set. `on_listening` gets the address, with its port filled in."""
    roster = Roster(keys) if keys else None
    if renderer:
        renderer.check()
    halt = Event()

    def render() -> None:
        if renderer is None:
            stop.wait()
            return
        while not stop.is_set():
            halt.clear()
            try:
                renderer.run(store, halt)
            except (SparsecamError, OSError, sqlite3.Error) as error:
                if not outlive_write_errors:
                    raise
                # Measurements are the record, and cameras should not wait for their videos.
                log.error("reconstruction pauses for %.0f s: %s", RENDER_RETRY_S, error)
                stop.wait(RENDER_RETRY_S)

    with (
        cloud_socket(address, roster) as socket,
        StoreWriter(store) as writer,
        ThreadPoolExecutor(1) as pool,
    ):
        rendering = pool.submit(render)
        try:
            on_listening(socket.getsockopt_string(zmq.LAST_ENDPOINT))
            receive(socket, roster, Intake(writer), lambda: not (stop.is_set() or rendering.done()))
        finally:
            stop.set()
            while not wait([rendering], timeout=0.05).done:
                halt.set()
        rendering.result()
