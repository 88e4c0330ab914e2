"""`run`: this process is the edge, and a child process is the cloud, over loopback ZeroMQ."""

from __future__ import annotations

import time
from threading import Event
from typing import TYPE_CHECKING

from sparsecam.local_cloud import LocalCloud, LocalJob

if TYPE_CHECKING:
    from sparsecam.summary import Summary


def run_locally(job: LocalJob, stop: Event) -> Summary | None:
    """Returns once all is stored and reconstructed, or None if `stop` came first."""
    started_s = time.monotonic()
    with LocalCloud(job) as cloud:
        # Only now, so that both processes load their libraries at the same time.
        from sparsecam.local_edge import run_edge

        return run_edge(job, cloud, stop, started_s)
