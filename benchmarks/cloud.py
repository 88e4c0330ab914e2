"""How many cameras this machine turns into video, and how many it stores."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, partial

from benchmarks.capacity import AT_LEAST, MOST_CAMERAS, carried
from benchmarks.rig.replay import record
from benchmarks.rig.trial import Trial, timetable_of
from benchmarks.rows import Row
from benchmarks.setup import Setup
from benchmarks.sizes import Size
from cloud.options import DecoderName


def measure(setup: Setup) -> Iterator[Row]:
    """Of the default sizes, those are left out whose answer follows from another's."""
    tape = cache(lambda size: record(setup, size, timetable_of(setup, 1)))

    def run(size: Size, decoder: DecoderName, case: str, cameras: int) -> Row:
        trial = Trial(setup, size, timetable_of(setup, cameras), decoder, tape(size))
        return trial.row(case, trial.last, [trial.cloud])

    for size in setup.chosen_sizes:
        trial = partial(run, size, DecoderName.csvideonet)
        answer = yield from carried(setup, f"{size.name}-video", size, trial)
        if not (answer.value or setup.sizes):
            break
    for size in reversed(setup.chosen_sizes):
        trial = partial(run, size, DecoderName.none)
        answer = yield from carried(setup, f"{size.name}-stored", size, trial, MOST_CAMERAS)
        if answer.unit == AT_LEAST and not setup.sizes:
            break
