"""Both ends on this machine: one camera's rate, latency and start-up, then many cameras stored."""

from __future__ import annotations

import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, TemporaryFile

from benchmarks.children import ROOT, skipped_without_memory
from benchmarks.footage import camera_file
from benchmarks.rig.replay import record
from benchmarks.rig.trial import POLL_S, Trial, timetable_of
from benchmarks.rows import Row
from benchmarks.setup import Setup
from benchmarks.sizes import Size
from cloud.options import DecoderName
from cloud.store import StoreReader, StoreWriter
from protocol.errors import SparsecamError

SIZE, CROWD_SIZE, CROWD = Size.named("720p"), Size.named("360p"), 50
STARTS = 3
LENGTH = 2  # times --seconds


def _unpaced(setup: Setup, case: str, decoder: DecoderName = DecoderName.csvideonet) -> list[Row]:
    trial = Trial(setup, SIZE, timetable_of(setup, 1, paced=False, length=LENGTH), decoder)
    return [trial.row(case, trial.last, [trial.cloud, *trial.senders])]


def _unpaced_stored(setup: Setup, case: str) -> list[Row]:
    return _unpaced(setup, case, DecoderName.none)


def _paced(setup: Setup, case: str) -> list[Row]:
    trial = Trial(setup, SIZE, timetable_of(setup, 1, length=LENGTH), DecoderName.csvideonet)
    both = [trial.cloud, *trial.senders]
    return [
        trial.row(f"{case}-stored", trial.stored, both),
        trial.row(f"{case}-video", trial.written, both),
    ]


def _crowd(setup: Setup, case: str) -> list[Row]:
    timetable = timetable_of(setup, CROWD, length=LENGTH)
    tape = record(setup, CROWD_SIZE, timetable)
    trial = Trial(setup, CROWD_SIZE, timetable, DecoderName.none, tape)
    return [trial.row(case, trial.stored, [trial.cloud])]


def _start_up_s(setup: Setup) -> tuple[float, float]:
    """From launching `run --limit 1` until its frame is stored, and until it has ended."""
    command = [sys.executable, "-m", "launch", "run", str(camera_file(setup, SIZE)), "--limit=1"]
    with TemporaryDirectory(dir=setup.workspace) as folder, TemporaryFile("w+") as said:
        with StoreWriter(Path(folder)):  # so that watching it does not race its creation
            pass
        command += [f"--store={folder}", *setup.run_arguments()]
        started_s = time.monotonic()
        with (
            StoreReader(Path(folder)) as store,
            subprocess.Popen(command, cwd=ROOT, stdout=subprocess.DEVNULL, stderr=said) as run,
        ):
            while run.poll() is None and not store.newest_recording(setup.sending().camera):
                time.sleep(POLL_S)
            stored_s = time.monotonic() - started_s
        if run.returncode:
            said.seek(0)
            raise SparsecamError(f"`run` failed: {said.read()[-500:]}")
        return stored_s, time.monotonic() - started_s


def _first_frame(setup: Setup, case: str) -> list[Row]:
    stored_s, ended_s = zip(*(_start_up_s(setup) for _ in range(STARTS)), strict=True)
    row = Row(f"{case}-stored", median(stored_s), "s", setup.backend.value, size=SIZE.name)
    return [row, replace(row, case=f"{case}-video", value=median(ended_s))]


def measure(setup: Setup) -> Iterator[Row]:
    cases = {
        "720p": _unpaced,
        "720p-stored": _unpaced_stored,
        "720p-paced": _paced,
        "720p-first-frame": _first_frame,
        f"360p-stored-x{CROWD}": _crowd,
    }
    for case, run in cases.items():
        if setup.wants(case):
            with skipped_without_memory(case):
                yield from run(setup, case)
