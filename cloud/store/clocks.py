"""When a recording began. An edge's clock may be unset or jump; its frame times never do."""

from __future__ import annotations

from enum import Enum

TOLERANCE_US = 3_000_000  # a status may be this long on its way
EARLIEST_US = 1_735_689_600_000_000  # 2025; a clock before that has not been set


class Clock(str, Enum):
    confirmed = "confirmed"  # the edge's time, and the cloud's clock agrees
    corrected = "corrected"  # the cloud's time, as the edge's was wrong
    unchecked = "unchecked"  # the edge's time, which is plausible
    doubtful = "doubtful"  # the edge's clock jumped, or was so wrong that the arrival stands in


def start_of(claimed_us: int, measured_us: int | None, arrived_us: int) -> tuple[int, Clock]:
    """`measured_us` is a status's arrival less its time since the first frame."""
    if measured_us is not None:
        agrees = abs(claimed_us - measured_us) <= TOLERANCE_US
        return (claimed_us, Clock.confirmed) if agrees else (measured_us, Clock.corrected)
    if EARLIEST_US <= claimed_us <= arrived_us + TOLERANCE_US:
        return claimed_us, Clock.unchecked
    return arrived_us, Clock.doubtful
