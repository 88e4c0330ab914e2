import json
import os
import signal
import subprocess
import sys

import av
import numpy as np
import pytest

from sparsecam import DEMO_CLIP
from tests.clips import moving_frames, moving_pictures, read_frames, write_clip
from tests.processes import LAUNCH, finish, sparsecam, started, wait_until
from tests.streams import psnrs, recording, store_messages

LIGHT = ("--detector", "none", "--decoder", "linear")


def test_the_demo_stores_people_and_video_and_its_summary_is_true(tmp_path):
    store = tmp_path / "store"
    summary = json.loads(
        sparsecam("run", "--store", store, "--fast", "--limit", 20, "--json").stdout
    )
    sparsecam(
        "export",
        "--store",
        store,
        "--video",
        tmp_path / "v.y4m",
        "--detections",
        tmp_path / "d.jsonl",
    )

    source = read_frames(DEMO_CLIP)[:20]
    restored = [frame.picture for frame in read_frames(tmp_path / "v.y4m")]
    assert (summary["frames"], summary["pixels"]) == (20, 20 * 640 * 480 * 3 // 2)
    assert summary["psnr"] == pytest.approx(psnrs(source, restored).mean())
    assert min(psnrs(source, restored, plane).min() for plane in range(3)) > 33
    assert summary["bytes"] < summary["pixels"] / 40

    lines = [json.loads(line) for line in (tmp_path / "d.jsonl").read_text().splitlines()]
    people = [[o["box"] for o in line["objects"] if o["label"] == "person"] for line in lines]
    assert min(map(len, people)) >= 2
    assert summary["objects"]["person"] == sum(map(len, people))

    (video,) = summary["videos"]
    with av.open(video) as container:
        assert container.streams.video[0].codec_context.name == "h264"
    boxed = read_frames(video)
    assert len(boxed) == 20
    change = np.abs(boxed[0].picture.planes[0].astype(int) - restored[0].planes[0])
    left, top, right, bottom = np.round(people[0][0]).astype(int)
    assert change[top:bottom, max(0, left - 2) : right].max() > 40 > 3 > np.median(change)


def test_the_text_summary_names_every_figure(tmp_path):
    done = sparsecam(
        "run", "--store", tmp_path, "--limit", 3, "--gray", "--cr", 25, "--decoder", "omp"
    )
    for word in (
        "frames",
        "fps",
        "bytes on the wire",
        "true ratio",
        "dB",
        "person",
        "omp on",
        ".mp4",
    ):
        assert word in done.stdout
    assert "3/3" in done.stderr


def test_skipped_frames_hold_their_objects_and_none_only_stores(tmp_path):
    options = ("--limit", 7, "--fast", "--detect-every", 3, "--decoder", "none")
    assert (
        json.loads(sparsecam("run", "--store", tmp_path, *options, "--json").stdout)["psnr"] is None
    )
    sparsecam("export", "--store", tmp_path, "--detections", tmp_path / "d.jsonl")
    lines = [json.loads(line) for line in (tmp_path / "d.jsonl").read_text().splitlines()]
    assert [line.get("held", False) for line in lines] == [n % 3 > 0 for n in range(7)]
    assert lines[3]["objects"] == lines[5]["objects"] != lines[6]["objects"]
    assert not list(tmp_path.rglob("*.mp4"))


def test_earlier_recordings_without_a_video_are_not_waited_for(tmp_path):
    store = store_messages(tmp_path / "store", recording(moving_frames(2)))
    clip = write_clip(tmp_path / "clip.mp4", moving_pictures(2))
    done = sparsecam("run", clip, "--store", store, "--fast", *LIGHT, "--json")
    assert [str(path) for path in store.glob("video/*")] == json.loads(done.stdout)["videos"]


def test_pacing_takes_the_clips_time_and_does_not_change_the_stream(tmp_path):
    clip = write_clip(tmp_path / "clip.mp4", moving_pictures(21))
    paced, fast = (
        json.loads(
            sparsecam("run", clip, "--store", tmp_path / "store", *LIGHT, "--json", *how).stdout
        )
        for how in ((), ("--fast",))
    )
    assert paced["seconds"] >= 2
    assert (paced["measurements"], paced["psnr"]) == (fast["measurements"], fast["psnr"])
    assert paced["bytes"] == pytest.approx(fast["bytes"], abs=400)  # statuses and pings
    assert paced["videos"] != fast["videos"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.mp4"], "missing.mp4"),
        (["empty.mp4"], "empty"),
        (["notes.txt"], "notes.txt"),
        (["--cr", 30], "--cr must be one of"),
        (["--cr", 25, "--rate", 0.3], "one at most"),
        (["--rate", 0.9, "--sensing", "ccn"], "takes 1 to 196"),
        (["--detector", "notes.txt"], "not an ONNX file"),
        (["--weights", "missing"], "key.onnx"),
        (["--background", 2, "--detector", "none"], "--background needs"),
        (["--textbook-omp"], "goes with --decoder omp"),
        (["--link-outage", "5"], "like 5/60"),
        (["--camera", ""], "camera name"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_no_store(tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "notes.txt").write_text("Not a video.\n" * 100)
    (line,) = sparsecam("run", "--store", "store", *arguments, expect=1).stderr.splitlines()
    assert cause in line
    assert not (tmp_path / "store").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_both_processes_and_keeps_what_was_captured(tmp_path, number):
    clip = write_clip(tmp_path / "clip.mp4", moving_pictures(600))
    with started("run", clip, "--store", tmp_path / "store", *LIGHT) as run:
        wait_until(lambda: list(tmp_path.glob("store/video/.*")))
        os.killpg(run.pid, number)
        assert finish(run)[0] == 130  # which waits for every process that holds the pipe
    assert (
        "exported"
        in sparsecam(
            "export", "--store", tmp_path / "store", "--detections", tmp_path / "d.jsonl"
        ).stderr
    )
    assert 0 < len((tmp_path / "d.jsonl").read_text().splitlines()) < 600


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", LAUNCH[1], "run", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "--sensing" in done.stdout and "typer" in loaded
    assert not loaded & {"numpy", "numba", "cv2", "av", "onnx", "torch", "zmq", "pydantic"}


def test_doctor_and_a_build_ahead_of_time_agree_on_what_runs():
    assert "onnxruntime  usable" in sparsecam("doctor").stdout
    assert "ready" in sparsecam("engines", "build", DEMO_CLIP, "--backend", "onnxruntime").stdout


def test_a_slow_late_link_with_outages_delays_frames_and_loses_none(tmp_path):
    clip = write_clip(tmp_path / "clip.mp4", moving_pictures(40))
    link = (
        "--link",
        "satellite",
        "--link-bandwidth",
        "20k",
        "--link-delay",
        100,
        "--link-outage",
        "1/3",
    )
    direct, simulated = (
        json.loads(
            sparsecam(
                "run", clip, "--store", tmp_path / "store", "--fast", *LIGHT, "--json", *how
            ).stdout
        )
        for how in ((), link)
    )
    assert (simulated["frames"], simulated["psnr"]) == (40, direct["psnr"])
    assert simulated["longest_wait"] > 0.2 + 0.5 * direct["bytes"] * 8 / 20e3
