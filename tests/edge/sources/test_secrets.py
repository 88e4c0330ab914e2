"""No password or token shows, even with every log turned up."""

import logging
from contextlib import contextmanager

import av.logging
import pytest

from edge.sources import open_source
from protocol.errors import SparsecamError
from tests.cameras import (
    LOGIN,
    PASSWORD,
    SPELLINGS,
    TOKEN,
    FileServer,
    MjpegCamera,
    dead_host,
    leaks,
    watching,
)
from tests.processes import wait_until


@pytest.fixture(autouse=True)
def nothing_is_printed(caplog, capfd):
    caplog.set_level(1)
    caplog.set_level(1, logging.getLogger("libav").name)
    av.logging.set_level(av.logging.TRACE)
    yield
    av.logging.set_level(None)
    logged = [record.getMessage() + repr(record.args) for record in caplog.get_records("call")]
    assert not leaks(str([logged, capfd.readouterr()]))


@contextmanager
def refused(cause):
    with pytest.raises(SparsecamError, match=cause) as raised:
        yield
    error = raised.value
    while error:
        assert not leaks(f"{error} {error!r}")
        error = error.__cause__ or error.__context__


@pytest.mark.parametrize("password", SPELLINGS.values(), ids=SPELLINGS)
@pytest.mark.parametrize("scheme", ["rtsp", "http"])
@pytest.mark.parametrize("silent", [False, True])
def test_a_camera_that_refuses_or_stalls(scheme, password, silent):
    with dead_host(silent) as host:
        url = f"{scheme}://admin:{password}@{host}/{TOKEN}?token={TOKEN}"
        with open_source(url, timeout_s=0.1 if silent else 10) as source:
            wait_until(lambda: source.problem)
            assert source.state == ("stalled" if silent else "connecting")
    assert host in source.problem
    assert not leaks(repr([source, vars(source)]))


@pytest.mark.parametrize("password", SPELLINGS.values(), ids=SPELLINGS)
def test_a_camera_that_takes_the_password_and_later_does_not(password):
    with MjpegCamera(fps=200, login=LOGIN).start() as camera:
        url = f"http://admin:{password}@{camera.host}/?token={TOKEN}"
        with watching(source := open_source(url)) as frames:
            wait_until(lambda: frames)
            camera.login, camera.hang_up = "changed", True
            wait_until(lambda: "refused the user name or password" in str(source.problem))
        with refused("refused the user name or password"), open_source(url) as again:
            next(iter(again))


def test_a_missing_file(tmp_path):
    with FileServer(tmp_path).start() as server, refused("404"):
        open_source(f"http://admin:{PASSWORD}@{server.host}/{TOKEN}.mp4")


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        (f"rtsp://admin:{PASSWORD}@", "malformed"),
        (f"rtsp://admin:{PASSWORD}@127.0.0.1:99999/live", "malformed"),
        (f"rtsp://admin:{PASSWORD}@127.0.0.1:port/live", "malformed"),
        ("rtsp://admin:hunter2/live", "malformed"),
        (f"http:///live?token={TOKEN}", "malformed"),
        (f"rtps://admin:{PASSWORD}@127.0.0.1/live", "rtps:// sources are not supported"),
        (f"rtsp:/admin:{PASSWORD}@127.0.0.1/live", "neither a file nor"),
        (f"'rtsp://127.0.0.1/{TOKEN}'", "neither a file nor"),
        (f"admin:{PASSWORD}@127.0.0.1/live", "neither a file nor"),
        (f"127.0.0.1/live?token={TOKEN}", "neither a file nor"),
    ],
    ids=range(10),
)
def test_a_mistyped_url(typed, cause):
    with refused(cause):
        open_source(typed)
