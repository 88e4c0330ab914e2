"""Either end is killed, stopped or started twice."""

import os
import random
import signal
import time
import zlib
from collections import Counter
from functools import partial

import pytest

from cloud import video_series
from cloud.store import StoreReader, segments
from edge.spool import Spool
from protocol.messages import Chunk, pack, unpack
from tests.clips import moving_pictures, read_frames, write_clip
from tests.faults.camera import Camera
from tests.faults.rig import audit, short_and_full
from tests.processes import wait_until


@pytest.mark.parametrize("edge_first", [False, True])
@short_and_full("away_s", 0.5, 5)
def test_an_edge_outlives_its_cloud(rig, away_s, edge_first):
    start_edge = partial(rig.edge, Camera(300, speed=2 / away_s))
    if edge_first:
        edge, cloud = start_edge().wait_for("streaming"), rig.cloud()
    else:
        cloud, edge = rig.cloud(), start_edge()
    wait_until(lambda: rig.frames() >= 100)
    cloud.kill()
    time.sleep(away_s)
    rig.cloud()
    assert edge.finish() == 0
    assert audit(rig.store) == [(300, {})]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_with_the_cloud_down_keeps_every_pending_chunk(rig, number):
    edge = rig.edge(Camera(100, fps=4, speed=1000, stalls=True)).wait_for("stalled")
    began_s = time.monotonic()
    assert edge.finish(number) == 130
    print(f"stopped in {time.monotonic() - began_s:.1f} s")
    rig.cloud()
    assert rig.edge(Camera(1)).finish() == 0
    assert sorted(stored for stored, lost in audit(rig.store) if not lost) == [1, 100]
    assert rig.count("SELECT count(*) FROM chunks") == 101


def test_a_second_edge_under_one_name_is_served_and_overwrites_nothing(rig):
    cloud, first = rig.cloud(), rig.edge(Camera())
    wait_until(rig.frames)
    first.signal(signal.SIGSTOP)
    assert "another edge" in rig.edge(Camera(9)).wait_for("cannot use the spool").log
    assert rig.edge(Camera(20), spool="other").finish() == 0
    assert "two edges" not in cloud.log
    first.signal(signal.SIGCONT)
    cloud.wait_for("two edges send as 'gate'")
    assert first.finish(signal.SIGINT) == 130
    (stored, lost), second = audit(rig.store)
    assert stored > 0 and not lost and second == (20, {})


def short_videos():
    video_series.VIDEO_SECONDS = 2


@short_and_full("kills", 3, 10)
def test_a_cloud_killed_while_it_writes_video_leaves_only_whole_files(rig, kills):
    clip = write_clip(rig.folder / "clip.mp4", moving_pictures(150 * kills))
    start = partial(rig.cloud, decoder="linear", inject=[short_videos])
    edge, chance = rig.edge(clip, "--fast"), random.Random(16)
    in_videos = partial(rig.count, "SELECT sum(end_frame - first_frame) FROM videos")
    for _ in range(kills):
        cloud, target = start(), min(in_videos() + chance.randrange(1, 60), 150 * kills)
        wait_until(lambda target=target: in_videos() >= target)
        cloud.kill()
    start()
    assert edge.finish() == 0
    wait_until(lambda: rig.count("SELECT rendered FROM recordings"))
    with StoreReader(rig.store) as store:
        videos = store.videos(store.recording(1))
    assert sorted((rig.store / "video").iterdir()) == [video.path for video in videos]
    assert [v.first_frame for v in videos] == [0, *(v.end_frame for v in videos[:-1])]
    assert [len(read_frames(v.path)) for v in videos] == [
        v.end_frame - v.first_frame for v in videos
    ]
    assert videos[-1].end_frame == 150 * kills


def keep_ledger(path):
    """Notes each chunk once it is spooled, in a file that a kill cannot cut."""
    add, ledger = Spool.add, os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)

    def noting(spool, chunk, wait_until):
        add(spool, chunk, wait_until)
        os.write(ledger, b"%d\n" % zlib.crc32(pack(chunk)))

    Spool.add = noting


@short_and_full("kills", 10, 200)
def test_kills_at_random_moments_lose_nothing_that_was_spooled(rig, kills):
    ledger, chance = rig.folder / "ledger", random.Random(9)
    starts = {
        "cloud": partial(rig.cloud, wait=False),
        "edge": partial(rig.edge, Camera(speed=8), inject=[partial(keep_ledger, ledger)]),
    }
    running = {"cloud": rig.cloud(), "edge": starts["edge"]().wait_for("streaming")}
    wait_until(rig.frames)
    for _ in range(kills):
        time.sleep(chance.uniform(0, 0.7))
        side = chance.choice(list(starts))
        assert running[side].finish(signal.SIGKILL) == -9
        running[side] = starts[side]()
    running["edge"].kill()
    assert rig.edge(Camera(1)).finish() == 0

    with StoreReader(rig.store) as store:
        places = store.db.execute("SELECT segment, offset FROM chunks").fetchall()
    messages = [segments.read(segments.segment_path(rig.store, s), at) for s, at in places]
    assert all(isinstance(unpack(message), Chunk) for message in messages)
    stored, spooled = Counter(map(zlib.crc32, messages)), ledger.read_text().split()
    assert spooled and all(stored[int(checksum)] == 1 for checksum in spooled)
    accounts = audit(rig.store)
    assert [lost for _, lost in accounts if lost != {"edge_died": 0}] == [{}]
    print(f"{kills} kills: {len(accounts)} recordings, {sum(n for n, _ in accounts)} frames")
    running["cloud"].kill()
    assert rig.start("check", "--store", rig.store).finish() == 0
    assert audit(rig.store) == accounts
