"""A cloud at work: it receives on this thread and reconstructs on others."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

import zmq

from cloud.intake import Intake
from cloud.receiver import receive
from cloud.store import Retention, StoreWriter
from protocol.link import Roster, cloud_socket

if TYPE_CHECKING:
    from cloud.renderer import Renderer


def serve(
    address: str,
    store: Path,
    renderer: Renderer | None,
    stop: Event,
    *,
    keys: Path | None = None,
    retention: Retention | None = None,
    on_listening: Callable[[str], None],
    on_trouble: Callable[[str | None], None] = lambda _: None,
) -> None:
    """Runs until `stop` is set. `on_listening` gets the address, with its port filled in."""
    roster = Roster(keys) if keys else None
    with (
        cloud_socket(address, roster) as socket,
        renderer or nullcontext(),
        StoreWriter(store, retention) as writer,
        ThreadPoolExecutor(1) as pool,
    ):
        # Not `stop` itself: a signal handler sets that, and would deadlock on a lock held here.
        halt = Event()
        rendering = pool.submit(renderer.run, store, halt) if renderer else None
        try:
            on_listening(socket.getsockopt_string(zmq.LAST_ENDPOINT))
            receive(
                socket,
                roster,
                Intake(writer, on_trouble),
                lambda: not (stop.is_set() or (rendering and rendering.done())),
            )
        finally:
            halt.set()
        if rendering:
            rendering.result()
