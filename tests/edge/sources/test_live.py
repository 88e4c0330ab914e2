"""Live behaviour, against an MJPEG camera on loopback."""

import gc
import logging
import time
from itertools import islice, pairwise
from threading import Timer

import pytest

from edge.sources import live, open_source, streams
from edge.sources.feed import Denied, Shot, Unavailable
from edge.sources.tracks import VideoTrack
from tests.cameras import MjpegCamera, dead_host, number_of, watching
from tests.clips import moving_pictures
from tests.edge.sources.usage import needs_proc, usage
from tests.processes import wait_until


def assert_accounted_for(frames):
    for earlier, later in pairwise(frames):
        assert later.time_us > earlier.time_us
        assert later.after_outage or number_of(later) == number_of(earlier) + 1 + later.missed


def test_a_camera_streams_at_its_own_rate():
    with MjpegCamera(fps=10).start() as camera, open_source(camera.url) as source:
        frames = list(islice(source, 3))
        assert (source.live, source.state, source.frame_count) == (True, "streaming", None)
    assert source.frame_interval_us == pytest.approx(100_000, rel=0.5)
    assert (frames[0].time_us, frames[0].missed, frames[0].after_outage) == (0, 0, False)
    assert_accounted_for(frames)


def test_a_camera_that_is_down_is_waited_for_and_logged_once(caplog, monkeypatch):
    monkeypatch.setattr(live, "FIRST_RETRY_S", 0.01)
    caplog.set_level(logging.INFO)
    with MjpegCamera() as camera, watching(source := open_source(camera.url)) as frames:
        wait_until(lambda: source.problem)
        time.sleep(0.1)
        assert (source.live, source.state) == (True, "connecting")
        assert "Connection refused" in source.problem
        camera.start()
        wait_until(lambda: frames)
    down, up = caplog.messages
    assert "Connection refused" in down
    assert up == f"http://{camera.host} is streaming"


def test_silence_before_the_first_frame_and_after_fifty_is_a_stall_that_ends(caplog):
    with (
        MjpegCamera(fps=200, limit=0).start() as camera,
        watching(source := open_source(camera.url, timeout_s=0.5)) as frames,
    ):
        wait_until(lambda: source.state == "stalled")
        camera.limit = 50
        wait_until(lambda: frames and camera.sent >= 50 and source.state == "stalled")
        before, silent_s = len(frames), time.monotonic()
        attempts = len(camera.requests)
        wait_until(lambda: len(camera.requests) > attempts)
        assert source.state == "stalled"
        camera.limit, silent_s = float("inf"), time.monotonic() - silent_s
        wait_until(lambda: len(frames) > before + 1)
    assert frames[before].after_outage
    assert frames[before].time_us - frames[before - 1].time_us > (0.45 + silent_s) * 1e6
    assert sum("stalled" in message for message in caplog.messages) >= 2


def test_a_camera_that_hangs_up_is_called_again():
    with MjpegCamera(fps=100).start() as camera, watching(open_source(camera.url)) as frames:
        wait_until(lambda: frames)
        camera.hang_up = True
        wait_until(lambda: any(frame.after_outage for frame in frames[:-2]))
    assert sum(frame.after_outage for frame in frames) == 1
    assert_accounted_for(frames)


def test_a_slow_reader_gets_the_newest_frame():
    with MjpegCamera(fps=100).start() as camera, open_source(camera.url) as source:
        first = next(iter(source))
        camera.limit = camera.sent + 40
        wait_until(lambda: camera.sent == camera.limit)
        time.sleep(0.5)
        newest = next(iter(source))
    assert number_of(newest) == camera.limit - 1
    assert_accounted_for([first, newest])


def test_decoding_that_is_too_slow_drops_frames_and_counts_them(monkeypatch):
    picture = VideoTrack.picture
    monkeypatch.setattr(VideoTrack, "picture", lambda *given: time.sleep(0.04) or picture(*given))
    monkeypatch.setattr(streams, "MAX_DECODING_LAG_S", 0.1)
    with MjpegCamera(fps=200).start() as camera, open_source(camera.url) as source:
        frames = list(islice(source, 10))
    assert number_of(frames[-1]) - number_of(frames[0]) > 15
    assert_accounted_for(frames)


def test_interrupting_and_closing_do_not_wait_for_a_blocked_read(monkeypatch):
    monkeypatch.setattr(live, "OPENING_WAIT_S", 0.05)
    with dead_host(silent=True) as host, open_source(f"rtsp://{host}", timeout_s=1e5) as source:
        Timer(0.05, source.interrupt).start()
        assert list(source) == []


def test_retries_back_off_and_a_password_refused_later_is_tried_seldom(monkeypatch):
    waits_s = []
    monkeypatch.setattr(live, "Event", lambda: _Hurried(waits_s))
    script = [Unavailable("down")] * 7 + [None, Denied("refused"), ValueError("a bug")]

    def feed(stop):
        if failure := script.pop(0):
            raise failure
        yield Shot(moving_pictures(1)[0], time.monotonic())

    with pytest.raises(ValueError, match="a bug"), live.LiveSource("camera", feed, 1000) as source:
        list(source)
    assert waits_s == [0.25, 0.5, 1, 2, 4, 5, 5, 5, 60]


class _Hurried(live.Event):
    def __init__(self, waits_s):
        super().__init__()
        self.wait = waits_s.append


@needs_proc
def test_two_hundred_reconnections_leak_nothing(monkeypatch):
    monkeypatch.setattr(live, "FIRST_RETRY_S", 0)

    class Brief(MjpegCamera):
        def serve(self, request):
            self.limit = self.sent + 5
            super().serve(request)

        hang_up = property(lambda self: self.sent >= self.limit, lambda self, value: None)

    def usage_after(connections):
        with Brief(fps=1e5).start() as camera, open_source(camera.url):
            wait_until(lambda: len(camera.requests) > connections)
        assert camera.sent >= 5 * connections
        return usage()

    gc.disable()
    try:
        warm = usage_after(10)
        assert (usage_after(200) - warm)[0] < 20e6
        wait_until(lambda: max((usage() - warm)[1:]) <= 0)
    finally:
        gc.enable()
