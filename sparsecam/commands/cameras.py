"""Several cameras on one edge: a process for each, so that one camera's fault stays its own."""

from __future__ import annotations

import logging
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from threading import Event

log = logging.getLogger(__name__)

POLL_S = 0.2


def _relay(camera: str, process: subprocess.Popen[str], stop: Event) -> int:
    for line in process.stderr or ():
        log.info("%s: %s", camera, line.rstrip().removeprefix("sparsecam: "))
    if process.wait() and not stop.is_set():
        log.error("%s: ended with code %d; the other cameras go on", camera, process.returncode)
    return process.returncode


def run_cameras(arguments: Sequence[str], cameras: Sequence[str], stop: Event) -> int:
    """Runs this program again with each `--camera`, until all have ended. Returns an exit code."""
    processes = [
        subprocess.Popen(
            [sys.executable, sys.argv[0], *arguments, f"--camera={camera}"],
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
        )
        for camera in cameras
    ]
    with ThreadPoolExecutor(len(cameras)) as pool:
        relays = [pool.submit(_relay, *pair, stop) for pair in zip(cameras, processes, strict=True)]
        while not stop.is_set() and not all(relay.done() for relay in relays):
            wait(relays, POLL_S)
        for process in processes:
            process.terminate()
    return int(any(relay.result() for relay in relays))
