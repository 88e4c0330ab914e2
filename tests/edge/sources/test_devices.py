"""What can be checked of V4L2 and GStreamer cameras without one."""

from itertools import islice

import av
import cv2
import pytest

from edge.sources import open_source
from edge.sources.v4l2 import V4l2Camera, is_v4l2
from protocol.colour import to_rgb
from protocol.errors import SparsecamError
from tests.cameras import PASSWORD, leaks
from tests.clips import bar_error, colour_bars
from tests.processes import wait_until

UNPLUGGED = "/dev/v4l/by-id/no-such-camera"


@pytest.fixture
def captures(monkeypatch):
    """Stands in for an OpenCV with GStreamer. Each capture fails after three frames."""
    made = []

    class Capture:
        def __init__(self, pipeline, backend, parameters):
            assert backend == cv2.CAP_GSTREAMER
            self.pipeline, self.reads, self.released = pipeline, 0, False
            made.append(self)

        def isOpened(self):
            return "broken" not in self.pipeline

        def read(self):
            self.reads += 1
            return self.reads <= 3, colour_bars()[..., ::-1].copy()

        def get(self, name):
            return 10.0 * self.reads

        def release(self):
            self.released = True

    monkeypatch.setattr(cv2, "getBuildInformation", lambda: "  GStreamer:     YES (1.20.3)")
    monkeypatch.setattr(cv2, "VideoCapture", Capture)
    return made


def test_a_csi_camera_gets_its_pipeline_and_is_reopened(captures):
    with open_source("csi://1?width=1920&height=1080&flip=2") as source:
        frames = list(islice(source, 4))
    assert captures[0].pipeline == (
        "nvarguscamerasrc sensor-id=1 ! "
        "video/x-raw(memory:NVMM),width=1920,height=1080,framerate=30/1 ! "
        "nvvidconv flip-method=2 ! video/x-raw,format=BGRx ! "
        "videoconvert ! video/x-raw,format=BGR ! appsink drop=true max-buffers=2 sync=false"
    )
    assert bar_error(to_rgb(frames[0].picture)) <= 1
    assert any(frame.after_outage for frame in frames)
    assert captures[0].released


def test_an_own_pipeline_keeps_its_sink_and_is_never_quoted(captures, caplog):
    pipeline = f"broken user-pw={PASSWORD} ! appsink"
    with open_source(f"gst:{pipeline}") as source:
        wait_until(lambda: source.problem)
    assert captures[0].pipeline == pipeline
    assert "does not start" in caplog.text
    assert not leaks(caplog.text)


@pytest.mark.parametrize("source", ["csi://0", "gst:videotestsrc"])
def test_an_opencv_without_gstreamer_is_named_with_the_fix(monkeypatch, source):
    monkeypatch.setattr(cv2, "getBuildInformation", lambda: "  GStreamer:     NO")
    with pytest.raises(SparsecamError, match=r"pip uninstall.*--system-site-packages") as error:
        open_source(source)
    assert cv2.__file__ in str(error.value)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("csi://left", "as in csi://0"),
        ("csi://0?fps=30 ! fakesink", "no setting fps=30 "),
        ("csi://0?width=640", "both a width and a height"),
        (f"{UNPLUGGED}?flip=2", "no setting flip=2: it takes .width=PIXELS"),
        ("gst: ", "needs a pipeline"),
    ],
)
def test_wrong_settings_are_refused(source, cause):
    with pytest.raises(SparsecamError, match=cause):
        open_source(source)


def test_v4l2_cameras_are_known_by_name_or_link_and_take_settings(tmp_path):
    (tmp_path / "gate").symlink_to("/dev/video7")
    assert is_v4l2("/dev/video12?fps=5") and is_v4l2(str(tmp_path / "gate"))
    assert not is_v4l2("/dev/null") and not is_v4l2("video0")
    camera = V4l2Camera("/dev/video0?width=1280&height=720&fps=30&format=mjpeg", False, 1)
    assert camera.options == {"video_size": "1280x720", "framerate": "30", "input_format": "mjpeg"}


@pytest.mark.skipif("v4l2" not in str(av.formats_available), reason="needs Linux")
def test_an_unplugged_camera_is_waited_for():
    with open_source(UNPLUGGED) as source:
        wait_until(lambda: source.problem)
        assert (source.live, source.state) == (True, "connecting")
    assert source.problem == f"cannot open {UNPLUGGED} (No such file or directory)"


def test_a_forbidden_camera_names_the_group(monkeypatch):
    def deny(*arguments, **options):
        raise av.error.PermissionError(13, "Permission denied")

    monkeypatch.setattr(av, "open", deny)
    with pytest.raises(SparsecamError, match="group `video`"), open_source(UNPLUGGED) as source:
        next(iter(source))
