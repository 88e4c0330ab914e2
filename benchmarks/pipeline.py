"""File to store through both processes, unpaced and otherwise at defaults, start-up included."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

from benchmarks.rows import Row
from benchmarks.setup import Setup
from edge.options import EdgeOptions
from sparsecam.local import run_locally
from sparsecam.local_cloud import LocalJob


def measure(setup: Setup) -> Iterator[Row]:
    sending = EdgeOptions(fast=True, detector=setup.detector)
    for path in setup.clips:
        with TemporaryDirectory() as store:
            job = LocalJob(str(path), Path(store), sending, setup.decoding(), setup.backend)
            if summary := run_locally(job, Event()):
                backends = ", ".join(sorted(set(summary.backends.values())))
                yield Row(path.stem, summary.fps, "fps", backends)
                yield Row(path.stem, summary.psnr or 0, "dB", backends)
