"""From arrival times to latencies, and from trials to a count of cameras."""

from dataclasses import replace

import pytest

from benchmarks import capacity
from benchmarks.children import OutOfMemoryError
from benchmarks.rig.arrivals import Arrivals
from benchmarks.rig.timetable import Timetable
from benchmarks.rows import Row
from benchmarks.sizes import Size
from protocol.errors import SparsecamError

TABLE = Timetable(cameras=2, frames=75, interval_us=40_000)
SIZE = Size.named("720p")


def arrived(latency_s, end_frame=TABLE.end_frame):
    arrivals = Arrivals(TABLE)
    for camera in range(TABLE.cameras):
        for frame in range(end_frame):
            due_s = TABLE.due_s(camera, frame)
            arrivals.note(camera, frame + 1, due_s + latency_s(due_s))
    return arrivals.row("case", "none")


def test_prompt_frames_give_the_cameras_rate_and_their_latency():
    row = arrived(lambda _: 0.03)
    assert (row.value, row.p50_ms, row.p99_ms) == pytest.approx((49.5, 30, 30), abs=0.01)
    assert row.keeps_up and row.frames == 150


def test_growing_lag_great_lag_and_missing_frames_do_not_keep_up():
    assert arrived(lambda due_s: 0.1 * due_s).keeps_up is False
    assert arrived(lambda _: 1.1).keeps_up is False
    assert arrived(lambda _: 0.03, TABLE.end_frame - 1).keeps_up is False
    nothing = arrived(lambda _: 0, TABLE.warm_up)
    assert (nothing.value, nothing.p99_ms, nothing.keeps_up) == (0, None, False)


def search(setup, monkeypatch, limit, cores_each, memory_for=100):
    """On two cores that manage `limit` cameras."""

    def trial(case, cameras):
        if cameras > memory_for:
            raise OutOfMemoryError("no room")
        row = Row(case, 25 * min(cameras, limit), "fps", "none", cameras=cameras, peak_mb=1)
        return replace(row, keeps_up=cameras <= limit, cores_used=cameras * cores_each)

    monkeypatch.setattr(capacity, "cores", lambda: 2)
    *trials, answer = capacity.carried(setup, "720p", SIZE, trial)
    return [row.cameras for row in trials], answer


@pytest.mark.parametrize(
    ("limit", "cores_each", "tried", "found"),
    [
        (0.4, 2, [1], 0),
        (1.5, 1.3, [1], 1),
        (10, 0.2, [1, 4, 8], 8),
        (7, 0.01, [1, 4, 16, 5], 5),  # something other than the CPU is the limit
        (40, 0.05, [1, 4, 16], 16),
    ],
)
def test_the_answer_is_a_count_that_kept_up(setup, monkeypatch, limit, cores_each, tried, found):
    counts, answer = search(setup, monkeypatch, limit, cores_each)
    assert (counts, answer.value) == (tried, found)
    assert (answer.unit == capacity.AT_LEAST) == (found == 16)


def test_a_trial_that_runs_out_of_memory_lowers_the_count(setup, monkeypatch, caplog):
    assert search(setup, monkeypatch, 40, 0.01, memory_for=9)[1].value == 8
    assert "720p-x16 is left out" in caplog.text


def test_given_counts_are_all_tried(setup, monkeypatch):
    counts, answer = search(replace(setup, cameras=[2, 3, 20]), monkeypatch, 2, 1)
    assert counts == [2, 3, 20]
    answers = [answer, replace(answer, size="4k", value=0)]
    assert capacity.verdict(setup, {"edge": answers}).endswith("in 5: 2 of 720p; none of 4k")


@pytest.mark.parametrize("name", ["", "720", "641x360", "8x8", "9999x9999", "../x"])
def test_an_unusable_size_is_refused(name):
    with pytest.raises(SparsecamError, match="--size must be"):
        Size.named(name)
