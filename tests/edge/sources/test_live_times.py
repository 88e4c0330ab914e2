from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.sources.backlog import MAX_FRAMES, Backlog
from edge.sources.live_timeline import MAX_SKEW_US, LiveTimeline
from protocol.pictures import Frame

STEP = 100_000


def times(stamps, arrivals):
    timeline = LiveTimeline()
    return [
        timeline.place(None if stamp is None else round(stamp * STEP), round(arrival * STEP)) / STEP
        for stamp, arrival in zip(stamps, arrivals, strict=True)
    ]


def test_stamps_take_out_the_networks_jitter():
    assert times(range(70, 75), [0, 3.5, 3.6, 3.7, 4]) == [0, 1, 2, 3, 4]


def test_a_reset_a_repeat_a_hole_and_a_wild_stamp_leave_the_pace_alone():
    stamps = [*range(500, 530), *range(70)]
    stamps[45], stamps[60], stamps[80] = stamps[44], None, 360_000
    assert times(stamps, range(100)) == list(range(100))


def test_a_pause_shows_even_if_the_stamps_hide_it():
    assert times([0, 1, 2, 3], [0, 1, 52, 53]) == [0, 1, 52, 53]


def test_a_new_connection_starts_at_its_arrival():
    timeline = LiveTimeline()
    timeline.place(0, 0)
    timeline.reconnected()
    assert timeline.place(STEP, 8 * STEP) == 8 * STEP


@pytest.mark.parametrize("speed", [0.99, 1.01])
def test_a_cameras_clock_cannot_drift_away(speed):
    placed = times([speed * n for n in range(5000)], range(5000))
    assert max(abs(time - n) for n, time in enumerate(placed)) <= MAX_SKEW_US / STEP + 0.01
    assert sum(later - earlier < 0.49 for earlier, later in pairwise(placed)) <= 5


@given(st.lists(st.tuples(st.none() | st.integers(-9, 30) | st.integers(), st.integers(0, 30))))
def test_any_stamps_give_rising_times_near_their_arrival(events):
    timeline, arrival_us, last_us = LiveTimeline(), 0, -1
    for stamp, wait in events:
        arrival_us += wait * STEP
        time_us = timeline.place(stamp and stamp * STEP, arrival_us)
        assert time_us > last_us
        assert abs(time_us - arrival_us) < 1.01 * MAX_SKEW_US
        last_us = time_us


@pytest.fixture
def backlog():
    started = Backlog()
    for second in range(5):
        started.put(Frame(None, second - 4, after_outage=True), second - 4)
    first = started.take(0)
    assert (first.time_us, first.missed, first.after_outage) == (0, 0, False)
    return started


def test_a_burst_is_kept_whole(backlog):
    for number in range(1, 6):
        backlog.put(Frame(None, number), 1)
    assert [backlog.take(1.1).time_us for _ in range(5)] == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(("count", "step_s"), [(9, 0.04), (MAX_FRAMES + 3, 0)])
def test_a_slow_reader_gets_the_newest_frame_and_what_it_missed(backlog, count, step_s):
    for number in range(1, count + 1):
        frame = Frame(None, number, missed=2 * (number == 1), after_outage=number == 2)
        backlog.put(frame, number * step_s)
    newest = backlog.take(count * step_s)
    assert (newest.time_us, newest.missed, newest.after_outage) == (count, count + 1, True)
    assert not backlog
