from itertools import islice, pairwise
from urllib.parse import quote

import pytest

from edge.sources import open_source
from protocol.errors import SparsecamError
from tests.cameras import leaks, number_of, watching
from tests.processes import wait_until
from tests.rtsp_camera import FPS, RTSP_PASSWORD, RtspCamera, needs_mediamtx

pytestmark = needs_mediamtx


def test_a_password_works_raw_or_encoded_and_frames_follow_the_cameras_stamps(tmp_path):
    with RtspCamera(tmp_path).running() as camera:
        for password in RTSP_PASSWORD, quote(RTSP_PASSWORD, safe=""):
            with open_source(camera.url(password)) as source:
                frames = list(islice(source, 4))
            assert source.live
            assert source.frame_interval_us in (1e6 / FPS, 40_000)  # a busy machine gives up
            for earlier, later in pairwise(frames):
                assert number_of(later) - number_of(earlier) == 1 + later.missed
                assert later.time_us - earlier.time_us == (1 + later.missed) * 1e6 / FPS


def test_a_wrong_password_is_an_error(tmp_path):
    with (
        RtspCamera(tmp_path).running() as camera,
        pytest.raises(SparsecamError, match=f"{camera.host} refused the user name or password"),
        open_source(camera.url("wrong")) as source,
    ):
        next(iter(source))


def test_frames_resume_after_a_late_start_a_stall_and_a_restart(tmp_path, caplog):
    camera = RtspCamera(tmp_path)
    source = open_source(camera.url(), timeout_s=1)
    with watching(source) as frames:
        assert source.state == "connecting"
        with camera.running():
            wait_until(lambda: len(frames) > 2)
            camera.paused = True
            wait_until(lambda: source.state == "stalled")
            stall, camera.paused = len(frames), False
            wait_until(lambda: len(frames) > stall + 2)
        wait_until(lambda: source.state == "connecting")
        restart = len(frames)
        with camera.running():
            wait_until(lambda: len(frames) > restart + 2)
    assert "stalled" in caplog.text and not leaks(caplog.text)
    assert frames[stall].after_outage and frames[restart].after_outage
    assert frames[stall].time_us - frames[stall - 1].time_us > 0.5e6
    assert all(earlier.time_us < later.time_us for earlier, later in pairwise(frames))
    assert all(number_of(earlier) < number_of(later) for earlier, later in pairwise(frames))
