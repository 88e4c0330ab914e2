"""How many cameras this machine reads, detects on, encodes and sends: a process for each."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from benchmarks.capacity import carried
from benchmarks.rig.trial import Trial, timetable_of
from benchmarks.rows import Row
from benchmarks.setup import Setup
from benchmarks.sizes import Size
from cloud.options import DecoderName


def _trial(setup: Setup, size: Size, case: str, cameras: int) -> Row:
    trial = Trial(setup, size, timetable_of(setup, cameras), DecoderName.none)
    return trial.row(case, trial.stored, trial.senders)


def measure(setup: Setup) -> Iterator[Row]:
    for size in setup.chosen_sizes:
        yield from carried(setup, size.name, size, partial(_trial, setup, size))
