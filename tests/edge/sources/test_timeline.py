from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.sources.timeline import rising_times

STEP = 100_000
HOUR = 36_000  # in steps


def times(stamps):
    stamped = [(None, None if stamp is None else stamp * STEP) for stamp in stamps]
    return [time_us / STEP for _, time_us in rising_times(stamped, STEP)]


@pytest.mark.parametrize(
    "stamps",
    [
        pytest.param([7, 8, 9, 10, 11], id="late start"),
        pytest.param([7, 8, 0, 1, 2], id="reset"),
        pytest.param([0, 1, 1, 3, 4], id="repeat"),
        pytest.param([0, 1, None, 3, 4], id="one missing"),
        pytest.param([None] * 5, id="all missing"),
        pytest.param([0, 1, 50, 3, 4], id="one a little ahead"),
        pytest.param([0, 1, -HOUR, 3, 4], id="one far behind"),
        pytest.param([HOUR, 1, 2, 3, 4], id="first far ahead"),
        pytest.param([0, 1, 2, 3, HOUR], id="last far ahead"),
        pytest.param([0, 1, HOUR, HOUR + 1, HOUR + 2], id="clock jump"),
    ],
)
def test_wrong_stamps_leave_the_pace_alone(stamps):
    assert times(stamps) == [0, 1, 2, 3, 4]


def test_real_pauses_are_kept():
    assert times([0, 1, 900, 901, 950]) == [0, 1, 900, 901, 950]


def test_swapped_stamps_cause_no_drift():
    assert times([0, 2, 1, 4, 3, 6, 5, 7])[-1] == 7


def test_a_recording_with_every_fault_keeps_its_length():
    stamps = [*range(500, 530), *range(70)]
    stamps[45], stamps[60], stamps[80] = stamps[44], None, 10 * HOUR
    assert times(stamps) == list(range(100))


@given(st.lists(st.none() | st.integers(-5, 20) | st.integers(), min_size=1), st.integers(1, 10**7))
def test_any_stamps_give_rising_times_in_arrival_order(stamps, interval_us):
    order, times_us = zip(*rising_times(enumerate(stamps), interval_us), strict=True)
    assert order == tuple(range(len(stamps)))
    assert times_us[0] == 0
    assert all(earlier < later for earlier, later in pairwise(times_us))
