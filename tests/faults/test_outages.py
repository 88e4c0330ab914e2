"""The cloud is away for long, the camera misbehaves, or the edge's clock does."""

import json
import signal
import time
from functools import partial
from types import SimpleNamespace

import pytest

import edge.capture
from cloud.store import StoreReader
from tests.clips import moving_pictures, read_frames, write_clip
from tests.faults.camera import Camera
from tests.faults.rig import audit, decoded, short_and_full
from tests.processes import wait_until

BULKY = ("--quality", 100)  # about a byte for each pixel of noise


def spool_bytes(rig):
    return sum(path.stat().st_size for path in rig.folder.glob("spool/*"))


@short_and_full("megabytes", 2, 5)
def test_a_full_spool_gives_up_the_oldest_frames_and_says_so(rig, megabytes):
    frames, sizes = 4 * megabytes * 10**6 // 96**2, []
    camera = Camera(frames, speed=1000, side=96, noisy=True, stalls=True)
    sender = rig.edge(camera, *BULKY, "--spool-limit", f"{megabytes}M")
    wait_until(lambda: sizes.append(spool_bytes(rig)) or "stalled" in sender.log)
    assert 0.8e6 * megabytes < max(sizes) <= 1e6 * megabytes
    assert sender.finish(signal.SIGINT) == 130 and "spool is full" in sender.log
    rig.cloud()
    assert rig.edge(Camera(1)).finish() == 0
    stored, lost = max(audit(rig.store), key=lambda account: account[0])
    assert lost == {"spool_full": frames - stored} and 0 < stored < frames / 3
    rig.processes[1].kill()
    check = rig.start("check", "--store", rig.store)
    assert check.finish() == 0
    assert f"1 gap of {frames - stored} frames: given up by a full spool" in check.log


def test_a_file_waits_for_a_full_spool_and_loses_nothing(rig):
    camera = Camera(300, speed=1000, side=96, noisy=True)
    camera.live = False
    sender = rig.edge(camera, *BULKY, "--fast", "--spool-limit", "2M").wait_for("the file waits")
    rig.cloud()
    assert sender.finish() == 0
    assert audit(rig.store) == [(300, {})]


def hold_at(frame, flag, index):
    if index == frame:
        print("held", flush=True)
        wait_until(flag.exists)


@short_and_full("minutes", 1, 60)
def test_after_an_outage_the_newest_frames_go_first_and_the_videos_end_up_whole(rig, minutes):
    backlog, flag = minutes * 600, rig.folder / "go"
    hold = partial(hold_at, backlog, flag)
    sender = rig.edge(Camera(backlog + 30, fps=10, speed=1e6, side=16, before_frame=hold))
    sender.wait_for("held")
    time.sleep(1.7)  # for the backlog to go stale
    rig.cloud(decoder="linear")
    wait_until(rig.frames)
    flag.touch()
    assert sender.finish() == 0
    first = rig.count("SELECT first_frame FROM chunks ORDER BY segment, offset LIMIT 1")
    assert first >= backlog - 60
    wait_until(lambda: rig.count("SELECT rendered FROM recordings"))
    assert audit(rig.store) == [(backlog + 30, {})]
    lengths = [len(read_frames(video)) for video in sorted(rig.store.glob("video/*"))]
    assert lengths == [600] * minutes + [30]


def test_the_last_frames_before_a_stall_are_stored_during_it(rig):
    rig.cloud()
    rig.edge(Camera(3, stalls=True))
    wait_until(lambda: rig.frames() == 3)


def test_a_cameras_troubles_reach_the_cloud_and_its_address_does_not(rig):
    cloud = rig.cloud()
    down = rig.edge(Camera(0, stalls=True))
    wait_until(lambda: rig.status() and rig.status().source == "stalled")
    assert down.finish(signal.SIGINT) == 130
    camera = Camera(40, speed=10, missed={3: 2, 4: 1, 30: 5}, outages=(20,))
    assert rig.edge(camera, "--fast").finish() == 0
    with StoreReader(rig.store) as store:
        (state,) = store.camera_states()
        assert state.is_connected and state.status.paced
        outage = store.gaps(store.recording(1))[1]
        assert (outage.first_frame, outage.until_us - outage.from_us) == (23, 5_000_000)
        assert store.gaps(store.recording(1), 2_000_000, 3_000_000) == [outage]
    assert cloud.finish(signal.SIGTERM) == 0
    (rig.store / "index.sqlite").unlink()
    assert audit(rig.store) == [(40, {"dropped": 8, "camera_outage": 0})]
    lines = rig.folder / "lines.jsonl"
    assert rig.start("export", "--store", rig.store, "--detections", lines).finish() == 0
    assert [json.loads(line)["frame"] for line in lines.read_text().splitlines()[2:5]] == [2, 5, 7]
    assert not [p for p in rig.folder.rglob("*") if p.is_file() and b"hunter2" in p.read_bytes()]


def test_run_takes_a_camera_and_reports_its_gaps(rig):
    options = ("--store", rig.store, "--detector", "none", "--decoder", "linear", "--limit", 20)
    run = rig.start("run", "camera", *options, inject=[Camera(missed={5: 3})])
    assert run.finish() == 0
    assert "1 gap of 3 frames: dropped" in run.log
    assert [len(read_frames(video)) for video in rig.store.glob("video/*")] == [20]


def step_clock(index):
    """From 1970 to today at frame 50, and an hour back at frame 80."""
    if (offset_s := {0: 100 - time.time(), 50: 0, 80: -3600}.get(index)) is not None:
        clock = SimpleNamespace(time=lambda: time.time() + offset_s, monotonic=time.monotonic)
        edge.capture.time = clock


def step_back(index):
    if index == 80:
        step_clock(index)


@pytest.mark.parametrize(
    ("steps", "online", "verdict"),
    [
        (step_clock, True, "corrected"),
        (step_clock, False, "doubtful"),
        (step_back, False, "doubtful"),
    ],
)
def test_steps_of_the_edges_clock_are_flagged_and_cost_nothing(rig, steps, online, verdict):
    began_us = time.time() * 1e6
    sender = rig.edge(Camera(100, fps=10, speed=20, stalls=True, before_frame=steps))
    sender.wait_for("stalled")
    if not online:
        sender.finish(signal.SIGINT)
        sender = rig.edge(Camera(0))
    cloud = rig.cloud("--keep-for", "30min")
    wait_until(lambda: rig.frames() > 90)
    sender.finish(signal.SIGINT if online else None)
    time.sleep(1.2)  # a round of retention
    cloud.kill()
    (rig.store / "index.sqlite").unlink()
    with StoreReader(rig.store) as store:
        (recording,) = store.recordings("gate")
        assert recording.clock == verdict
        assert began_us < recording.started_us < time.time() * 1e6
        times = [notes.time_us for notes in decoded(store, recording)]
        assert times == list(range(0, 10_000_000, 100_000))


def test_the_back_end_in_use_is_in_the_edges_status_and_reaches_the_cloud(rig):
    rig.cloud()
    sender = rig.edge(Camera(2, stalls=True), "--backend", "auto")
    wait_until(lambda: rig.status() and rig.status().backend)
    sender.wait_for(f"detector on {rig.status().backend}")


def test_a_files_stream_does_not_depend_on_the_link(rig):
    clip = write_clip(rig.folder / "clip.mp4", moving_pictures(90), rate=30)
    late = rig.edge(clip)
    time.sleep(2)
    rig.cloud()
    assert late.finish() == rig.edge(clip, "--fast").finish() == 0
    with StoreReader(rig.store) as store:
        first, second = (
            [store.chunk(entry).payload for n in range(99) if (entry := store.entry_after(r, n))]
            for r in store.recordings("gate")
        )
    assert first == second


def test_revoking_a_camera_stops_it_on_a_running_cloud(rig):
    cloud_keys, keys = rig.folder / "cloud.keys", rig.folder / "gate.keys"
    assert rig.start("keys", "add", "gate", "--out", keys, "--keys", cloud_keys).finish() == 0
    rig.cloud("--keys", cloud_keys)
    sender = rig.edge(Camera(), "--keys", keys)
    wait_until(rig.frames)
    assert rig.start("keys", "revoke", "gate", "--keys", cloud_keys).finish() == 0
    assert sender.finish() == 1 and "revoked" in sender.log
