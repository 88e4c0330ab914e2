"""Awkward files and failing cameras, through `run` and `export`."""

import json
import math
import os
import re
import signal
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from cloud.excerpts import choose_excerpts
from cloud.export import Export, Targets
from cloud.options import DecoderName, DecoderOptions
from cloud.store import StoreReader
from cloud.store.gaps import Reason
from protocol.colour import to_rgb
from protocol.pictures import Frame, Picture, PictureFormat
from tests.cameras import (
    LOGIN,
    PASSWORD,
    TOKEN,
    MjpegCamera,
    dead_host,
    leaks,
    number_of,
    numbered_pixels,
)
from tests.clips import (
    MATRIX_TAGS,
    RANGE_TAGS,
    av_frame,
    bar_error,
    bars_picture,
    read_frames,
    write_clip,
)
from tests.marker_detector import write_marker_detector
from tests.processes import finish, sparsecam, started, wait_until
from tests.rtsp_camera import RtspCamera, needs_mediamtx
from trt_engines.backend import Backend


def soak(*values):
    """For further cases of a kind: each run starts two processes."""
    return pytest.param(*values, marks=pytest.mark.soak)


@dataclass
class Result:
    video: Path  # as `run` stored it
    pictures: list
    lines: list

    @property
    def boxes(self):
        return np.array([line["objects"][0]["box"] for line in self.lines])


@pytest.fixture
def through(tmp_path):
    def run_and_export(source, detect=True):
        store, detector = tmp_path / "store", write_marker_detector(tmp_path / "marker.onnx")
        options = ("--decoder", "linear", "--fast", "--no-boxes", "--json", "--quality", 90)
        done = sparsecam(
            "run", source, "--store", store, "--detector", detector if detect else "none", *options
        )
        (video,) = json.loads(done.stdout)["videos"]
        return Result(Path(video), *exported(store, tmp_path))

    return run_and_export


def exported(store, folder):
    """What `export --frames --detections` does, without the cost of another process."""
    targets = Targets(None, folder / "frames", folder / "lines.jsonl", False)
    with StoreReader(store) as reader:
        job = Export(reader, choose_excerpts(reader, None, None), on_frame=lambda: None)
        job.write(targets, DecoderOptions(decoder=DecoderName.linear), Backend.onnxruntime)
    lines = (folder / "lines.jsonl").read_text().splitlines()
    return [frame.picture for frame in read_frames(folder / "frames")], list(map(json.loads, lines))


def marked(width, height, box, pixel_format="yuv420p"):
    """A dark frame with one white rectangle."""
    luma = np.full((height, width), 40, np.uint8)
    luma[box[1] : box[3], box[0] : box[2]] = 235
    rows = height if "422" in pixel_format else (height + 1) // 2
    chroma = np.full((rows, (width + 1) // 2), 128, np.uint8)
    return av_frame([luma, chroma, chroma], pixel_format)


def marker_in(luma):
    left, top, width, height = cv2.boundingRect((luma > 140).astype(np.uint8))
    return [left, top, left + width, top + height]


def duration_s(video):
    with av.open(str(video)) as container:
        return container.duration / av.time_base


def restamp(clip, stamps):
    """Rewrites each frame's timestamp in an MPEG-TS file, as no muxer would agree to."""
    content = bytearray(clip.read_bytes())
    headers = re.finditer(rb"\x00\x00\x01\xe0..\x80\x80\x05", content, re.DOTALL)
    for end, ticks in zip([header.end() for header in headers], stamps, strict=True):
        if ticks is None:
            content[end - 2 : end + 5] = b"\0\5" + b"\xff" * 5
        else:
            field = (
                2 << 36 | ticks >> 30 << 33 | (ticks >> 15 & 0x7FFF) << 17 | (ticks & 0x7FFF) << 1
            )
            content[end : end + 5] = (field | 0x1_0001_0001).to_bytes(5, "big")
    clip.write_bytes(content)


def test_wrong_timestamps_cost_no_frame_and_no_time(tmp_path, through):
    form, chroma = PictureFormat(64, 48), np.full((24, 32), 128, np.uint8)
    pictures = [Picture(form, (numbered_pixels(n), chroma, chroma)) for n in range(100)]
    clip = write_clip(tmp_path / "clip.ts", pictures, color_range=RANGE_TAGS[True])
    stamps = [9000 * tenths for tenths in (*range(500, 530), *range(70))]
    stamps[45], stamps[60], stamps[80] = stamps[44], None, stamps[80] + 10 * 3600 * 90_000
    restamp(clip, stamps)
    result = through(clip, detect=False)
    assert [number_of(frame) for frame in read_frames(result.video)] == list(range(100))
    assert all(earlier["time"] < later["time"] for earlier, later in pairwise(result.lines))
    assert duration_s(result.video) == pytest.approx(10, abs=0.5)


def test_a_varying_rate_keeps_the_times_of_frames_and_detections(tmp_path, through):
    times_ms = [round(n * 1000 / 30) for n in range(60)] + list(range(2000, 6000, 200))
    frames = [marked(128, 32, (n, 8, n + 16, 24)) for n in range(80)]
    result = through(write_clip(tmp_path / "clip.mp4", frames, rate=30, times_ms=times_ms))
    stored_ms = [frame.time_us / 1000 for frame in read_frames(result.video)]
    assert stored_ms == pytest.approx(times_ms, abs=1)
    assert [1000 * line["time"] for line in result.lines] == pytest.approx(times_ms, abs=1)
    assert result.boxes[:, 0] == pytest.approx(range(80), abs=0.5)
    assert duration_s(result.video) == pytest.approx(6, abs=0.2)


def upright_by_ffmpeg(clip):
    """The luma after the filters that the `ffmpeg` command inserts for a display rotation."""
    with av.open(str(clip)) as container:
        frame, graph = next(container.decode(video=0)), av.filter.Graph()
        filters = {
            90: [("transpose", "cclock")],
            180: [("hflip",), ("vflip",)],
            270: [("transpose", "clock")],
        }[frame.rotation % 360]
        source = graph.add_buffer(template=container.streams.video[0])
        graph.link_nodes(source, *(graph.add(*f) for f in filters), graph.add("buffersink"))
        graph.push(frame)
        return graph.pull().to_ndarray(format="gray")


@pytest.mark.parametrize("degrees", [90, soak(180), soak(270)])
def test_a_rotated_clip_is_detected_and_stored_upright(tmp_path, through, degrees):
    frames = [marked(640, 360, (0, 0, 100, 40))]
    clip = write_clip(tmp_path / "clip.mp4", frames, display=(degrees, False))
    upright, result = upright_by_ffmpeg(clip), through(clip)
    assert upright.shape == ((360, 640) if degrees == 180 else (640, 360))
    assert result.boxes[0] == pytest.approx(marker_in(upright), abs=1)
    with av.open(str(result.video)) as container:
        stored = next(container.decode(video=0))
    assert (stored.rotation, stored.height, stored.width) == (0, *upright.shape)
    assert marker_in(stored.to_ndarray(format="gray")) == marker_in(upright)


def test_a_change_of_size_and_format_keeps_shapes_and_boxes(tmp_path, through):
    boxes = [(400, 100, 500, 200)] * 30 + [(40, 120, 120, 200)] * 30
    parts = [
        write_clip(tmp_path / "1.h264", [marked(640, 360, boxes[0])] * 30),
        write_clip(tmp_path / "2.h264", [marked(320, 240, boxes[30], "yuvj422p")] * 30),
    ]
    (tmp_path / "joined.h264").write_bytes(b"".join(part.read_bytes() for part in parts))
    result = through(tmp_path / "joined.h264")
    shapes = [picture.planes[0].shape for picture in result.pictures]
    assert shapes == [(360, 640)] * 30 + [(240, 320)] * 30
    np.testing.assert_array_equal([marker_in(p.planes[0]) for p in result.pictures], boxes)
    np.testing.assert_allclose(result.boxes, boxes, atol=1)
    stored = [marker_in(frame.picture.planes[0]) for frame in read_frames(result.video)]
    fitted = (80 + 60, 180, 80 + 180, 300)  # 1.5 times as large, between black bars, still square
    np.testing.assert_allclose(stored, boxes[:30] + [fitted] * 30, atol=1)


@pytest.mark.parametrize(("width", "height"), [(853, 481), soak(100, 100), soak(7, 5)])
def test_odd_sizes_come_back_to_the_last_row_and_column(tmp_path, through, width, height):
    box = [width // 2, height // 2, width, height]
    result = through(write_clip(tmp_path / "clip.mkv", [marked(width, height, box)], codec="ffv1"))
    (picture,), (stored,) = result.pictures, read_frames(result.video)
    assert picture.planes[0].shape == (height, width)
    assert marker_in(picture.planes[0]) == box
    assert result.boxes[0] == pytest.approx(box, abs=1)
    even = [width + width % 2, height + height % 2]
    assert list(stored.picture.planes[0].shape[::-1]) == even
    assert marker_in(stored.picture.planes[0]) == box[:2] + even


@pytest.mark.parametrize(
    ("full_range", "matrix"),
    [(True, "bt709"), soak(True, "bt601"), soak(False, "bt709"), soak(False, "bt601")],
)
def test_colours_and_their_tags_reach_the_stored_video(tmp_path, through, full_range, matrix):
    tags = {"colorspace": MATRIX_TAGS[matrix], "color_range": RANGE_TAGS[full_range]}
    bars = bars_picture(256, 32, full_range, matrix)
    result = through(write_clip(tmp_path / "clip.mp4", [bars], **tags), detect=False)
    assert bar_error(to_rgb(result.pictures[0])) <= 3
    with av.open(str(result.video)) as container:
        stored = next(container.decode(video=0))
    assert {name: getattr(stored, name) for name in tags} == tags
    assert bar_error(to_rgb(read_frames(result.video)[0].picture)) <= 3


def log_until(process, text):
    log = ""
    for line in process.stderr:
        log += line
        if text in line:
            return log
    raise AssertionError(f"the process ended without saying {text!r}: {log}")


def interrupted(process):
    """Presses Ctrl-C, and gives the rest of the log."""
    os.killpg(process.pid, signal.SIGINT)
    code, log = finish(process)
    assert code == 130
    return log


def all_that_is_in(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert files
    return str([(path.relative_to(folder), path.read_bytes()) for path in files])


def has_an_outage(store):
    with StoreReader(store) as reader:
        gaps = (gap for one in reader.recordings("gate") for gap in reader.gaps(one))
        return any(gap.reason == Reason.camera_outage for gap in gaps)


def test_a_silent_camera_shows_as_stalled_resumes_and_lets_ctrl_c_through(tmp_path):
    store = tmp_path / "store"
    options = ("--store", store, "--detector", "none", "--decoder", "none", "--source-timeout", 1)
    options += ("--camera", "gate")
    with (
        MjpegCamera(fps=50, limit=0, login=LOGIN).start() as camera,
        started("run", f"http://admin:{PASSWORD}@{camera.host}/?token={TOKEN}", *options) as run,
    ):
        log = log_until(run, "status: camera stalled")
        camera.limit = 50
        log += log_until(run, "status: camera streaming") + log_until(run, "status: camera stalled")
        camera.limit = math.inf
        wait_until(lambda: has_an_outage(store))
        camera.limit = 0
        log += log_until(run, "status: camera stalled") + interrupted(run)
    assert not leaks(log + all_that_is_in(store))

    pictures, lines = exported(store, tmp_path)
    numbers = [number_of(Frame(picture, 0)) for picture in pictures]
    resumed = next(index for index, number in enumerate(numbers) if number >= 50)
    assert resumed > 0
    assert lines[resumed]["time"] - lines[resumed - 1]["time"] > 1


@needs_mediamtx
def test_an_rtsp_password_stays_out_of_the_log_and_the_spool(tmp_path):
    camera, spool = RtspCamera(tmp_path), tmp_path / "spool"
    with dead_host(silent=False) as no_cloud:
        edge = ("edge", "--connect", f"tcp://{no_cloud}", "--spool", spool, "--detector", "none")
        with started(*edge, "--source", camera.url(), "--source-timeout", 1) as process:
            log = log_until(process, "Connection refused")
            with camera.running():
                log += log_until(process, "status: camera streaming")
                sent = camera.sent
                wait_until(lambda: camera.sent > sent + 10)
                camera.paused = True
                log += log_until(process, "status: camera stalled") + interrupted(process)
                refusal = sparsecam(*edge, "--source", camera.url(PASSWORD), expect=1).stderr
    assert "refused the user name or password" in refusal
    assert not leaks(log + refusal + all_that_is_in(spool))
