"""A slow decoder, a long run, a locked index and a flood."""

import resource
import signal
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from threading import Event

import msgpack
import numpy as np
import zmq

from cloud.blockwise import CompleteTrack
from cloud.store import Query, StoreReader, writer
from cloud.web.live import LiveFrames
from protocol.messages import MAX_MESSAGE_BYTES, Ack, Ping, Refusal, pack, unpack
from tests.clips import moving_frames
from tests.faults.camera import Camera
from tests.faults.rig import audit, short_and_full
from tests.processes import PATIENCE_S, wait_until
from tests.streams import recording


def decode_at_5_fps():
    pixels = CompleteTrack._pixels
    CompleteTrack._pixels = lambda *arguments: time.sleep(0.2) or pixels(*arguments)

    def show(_, recording, frame):
        lag_s = time.time() - (recording.started_us + frame.notes.time_us) / 1e6
        print("shown", frame.notes.index, lag_s, flush=True)

    LiveFrames.watches, LiveFrames.frame_shown = lambda *_: True, show


@short_and_full("seconds", 5, 60)
def test_a_slow_decoder_shows_the_newest_frames_and_nothing_piles_up(rig, seconds):
    cloud = rig.cloud(decoder="linear", inject=[decode_at_5_fps])
    edge = rig.edge(Camera(30 * seconds, side=128, stalls=True))
    cloud.wait_for("shown")
    before = cloud.usage()[0], edge.usage()[0]
    edge.wait_for("stalled")
    last_key = (30 * seconds - 1) // 60 * 60
    cloud.wait_for(f"shown {last_key} ")
    growth = cloud.usage()[0] - before[0], edge.usage()[0] - before[1]
    edge.finish(signal.SIGINT)
    cloud.finish(signal.SIGINT)
    lines = (line.split()[1:] for line in cloud.log.splitlines() if line.startswith("shown"))
    shown, lags = np.array(list(lines), float).T
    print(f"lag: median {np.median(lags):.1f} s, most {lags.max():.1f} s; growth {growth} MB")
    assert (np.diff(shown) > 0).all() and (shown < last_key).sum() < last_key / 2
    assert max(growth) < 50
    assert audit(rig.store) == [(30 * seconds, {})]


def a_segment_for_each_key_frame():
    writer.SEGMENT_FULL_BYTES = 1


@short_and_full("frames", 1500, 20_000)
def test_memory_descriptors_and_threads_stay_flat_through_rollovers(rig, frames):
    cloud = rig.cloud(decoder="linear", inject=[a_segment_for_each_key_frame])
    edge = rig.edge(Camera(frames, fps=100, speed=100, side=16, stalls=True))
    wait_until(lambda: rig.frames() > frames / 5)
    wait_until(lambda: list(rig.store.glob("video/.*")))
    before = np.array([cloud.usage(), edge.usage()])
    wait_until(lambda: rig.frames() > frames - 60)
    growth = np.array([cloud.usage(), edge.usage()]) - before
    print(f"growth in MB, descriptors and threads, of cloud and edge: {growth.round(1).tolist()}")
    assert (growth <= [20, 3, 1]).all()  # a file may be open for a moment
    assert len(list(rig.store.glob("segments/*"))) >= frames // 60 - 1


def keep_reading(folder, done):
    reads = 0
    while not done.wait(0.1):
        with StoreReader(folder) as store:
            store.search(Query(), 10)
            for camera in store.camera_states():
                reads += len([store.gaps(found) for found in store.recordings(camera.name)])
    return reads


@short_and_full("locked_s", 2.5, 20)
def test_a_locked_index_kills_nothing(rig, locked_s):
    cloud, done = rig.cloud("--keep-size", "1G", decoder="linear"), Event()
    frames = int(locked_s * 20)
    edges = [rig.edge(Camera(frames, fps=20), camera=f"c{n}") for n in range(4)]
    wait_until(rig.frames)
    with ThreadPoolExecutor(8) as pool:
        readers = [pool.submit(keep_reading, rig.store, done) for _ in range(8)]
        try:
            with closing(sqlite3.connect(rig.store / "index.sqlite", timeout=60)) as other:
                other.execute("BEGIN IMMEDIATE")
                cloud.wait_for("database is locked")
                time.sleep(locked_s - 1)
            assert [edge.finish() for edge in edges] == [0] * 4
        finally:
            done.set()
    assert all(reader.result() for reader in readers)
    assert [audit(rig.store, f"c{n}") for n in range(4)] == [[(frames, {})]] * 4
    wait_until(lambda: rig.count("SELECT sum(end_frame - first_frame) FROM videos") == 4 * frames)
    assert cloud.finish(signal.SIGTERM) == 0


def cap_memory():
    """A gigabyte of data past what it has now."""
    pages = int(Path("/proc/self/statm").read_text().split()[5])
    resource.setrlimit(resource.RLIMIT_DATA, (pages * resource.getpagesize() + (1 << 30),) * 2)


def test_input_past_the_limits_is_refused_under_a_memory_cap_and_stalls_nobody(rig):
    hello, chunk, _ = recording(moving_frames(2), "flood")
    huge = msgpack.unpackb(pack(chunk))
    huge[4][:2] = 16_000, 16_000
    cloud = rig.cloud(decoder="linear", inject=[cap_memory])
    with zmq.Context() as context, context.socket(zmq.DEALER) as flood:
        flood.linger, flood.rcvtimeo = 0, PATIENCE_S * 1000
        flood.connect(rig.address)

        def ask(data):
            flood.send(data)
            return unpack(flood.recv())

        assert ask(pack(hello)) == Ack(hello.recording, 0)
        assert "outside the limits" in ask(msgpack.packb(huge)).reason
        huge[4][:2] = 8192, 4608  # within the limits, with a payload that is not of that size
        assert ask(msgpack.packb(huge)) == Ack(hello.recording, 1)
        assert "whole objects" in ask(pack(replace(chunk, objects=(bytes(12_012), None)))).reason
        assert "malformed" in ask(b"\xdd\xff\xff\xff\xff" + bytes(MAX_MESSAGE_BYTES - 5)).reason
        with flood.get_monitor_socket(zmq.EVENT_DISCONNECTED) as monitor:
            flood.send(bytes(MAX_MESSAGE_BYTES + 1))
            assert monitor.poll(PATIENCE_S * 1000)
            flood.disable_monitor()

        edge, slowed = rig.edge(Camera(30)), False
        deadline_s, garbage = time.monotonic() + PATIENCE_S, bytes(1 << 16)
        while (edge.is_alive() or not slowed) and time.monotonic() < deadline_s:
            for data in (pack(chunk), garbage, pack(Ping(1))) * 100:
                flood.send(data)
            while flood.poll(0):
                answer = unpack(flood.recv())
                slowed |= isinstance(answer, Refusal) and answer.passing
    assert slowed and edge.finish() == 0
    assert audit(rig.store) == [(30, {})]
    assert cloud.finish(signal.SIGTERM) == 0
