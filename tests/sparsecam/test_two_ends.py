"""`edge` and `cloud` as separate processes, over loopback."""

import signal
import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

import pytest
import zmq

from edge.options import EdgeOptions
from protocol.messages import Refusal, unpack
from sparsecam.roundtrip import Stream
from tests.clips import moving_pictures, read_frames, write_clip
from tests.processes import finish, free_address, sparsecam, started, wait_for_line, wait_until
from tests.streams import psnrs


class Site:
    def __init__(self, folder):
        self.folder, self.store, self.address = folder, folder / "store", free_address()
        self.clip = write_clip(folder / "clip.mp4", moving_pictures(70), rate=25)

    @contextmanager
    def cloud(self, *options):
        where = ("--bind", self.address, "--store", self.store, "--http", "off")
        with started("cloud", *where, "--decoder", "linear", *options) as process:
            wait_for_line(process, "listening on")
            yield process

    def edge(self, camera, *options, address=None):
        where = ("--connect", address or self.address, "--spool", self.folder / "spool")
        return started(
            "edge",
            "--source",
            self.clip,
            "--camera",
            camera,
            "--detector",
            "none",
            *where,
            *options,
        )

    def deliver(self, camera, *options, **where):
        with self.edge(camera, "--fast", *options, **where) as process:
            return finish(process)

    def count(self, sql):
        with closing(sqlite3.connect(self.store / "index.sqlite")) as db:
            return db.execute(sql).fetchone()[0] or 0

    def frames(self):
        return self.count("SELECT sum(frames) FROM chunks")

    def assert_holds_the_clip(self, camera, *options):
        video = self.folder / "out.y4m"
        sparsecam(
            "export",
            "--store",
            self.store,
            "--camera",
            camera,
            "--video",
            video,
            "--decoder",
            "linear",
            *options,
        )
        assert psnrs(read_frames(self.clip), [f.picture for f in read_frames(video)]).min() > 33


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


def test_edges_share_a_cloud_that_shrugs_off_malformed_messages(site):
    with site.cloud() as cloud, site.edge("gate") as gate, site.edge("yard", "--gray") as yard:
        wait_until(site.frames)
        with zmq.Context() as context, context.socket(zmq.DEALER) as stranger:
            stranger.connect(site.address)
            for parts in ([b"not msgpack"], [b""], [b"\x92\x06\x01", b"second part"]):
                stranger.send_multipart(parts)
                assert isinstance(unpack(stranger.recv()), Refusal)
        assert finish(gate)[0] == finish(yard)[0] == 0
        wait_until(lambda: site.count("SELECT sum(rendered) FROM recordings") == 2)
        cloud.send_signal(signal.SIGTERM)
        code, errors = finish(cloud)
    assert code == 0
    assert ["malformed" in line for line in errors.splitlines()] == [True] * 3
    assert [len(read_frames(video)) for video in site.store.glob("video/*")] == [70, 70]
    for camera in ("gate", "yard"):
        site.assert_holds_the_clip(camera)


def test_a_killed_cloud_loses_nothing(site):
    with site.edge("gate") as edge:
        with site.cloud():
            wait_until(site.frames)
        assert site.frames() < 70
        with site.cloud():
            assert finish(edge)[0] == 0
            wait_until(lambda: site.count("SELECT sum(end_frame - first_frame) FROM videos") == 70)
    site.assert_holds_the_clip("gate")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_what_an_edge_spooled_offline_goes_out_at_its_next_start(site, number):
    with site.edge("gate", "--fast") as edge:
        wait_for_line(edge, "the cloud is away")
        edge.send_signal(number)
        assert finish(edge)[0] != 0
    with site.cloud():
        assert site.deliver("gate", "--limit", 1)[0] == 0
    assert site.frames() == 71
    site.assert_holds_the_clip("gate", "--recording", 1)


def relay(source, target):
    carried = 0
    with suppress(ConnectionError):
        while data := source.recv(65536):
            carried += len(data)
            target.sendall(data)
    return carried


def test_reported_bytes_are_those_that_cross_the_socket(site):
    with (
        site.cloud(),
        socket.create_server(("127.0.0.1", 0)) as server,
        ThreadPoolExecutor() as pool,
    ):
        address = f"tcp://127.0.0.1:{server.getsockname()[1]}"
        delivering = pool.submit(site.deliver, "camera", address=address)
        cloud_port = int(site.address.rsplit(":", 1)[1])
        with (
            server.accept()[0] as edge,
            socket.create_connection(("127.0.0.1", cloud_port)) as cloud,
        ):
            pool.submit(relay, cloud, edge)
            carried = relay(edge, cloud)
            cloud.shutdown(socket.SHUT_RDWR)
    assert f"70 frames in {carried} bytes" in delivering.result()[1]
    benchmarked = Stream(read_frames(site.clip), EdgeOptions(), 40_000).wire_bytes
    assert 0 < carried - benchmarked < 400  # a few statuses and, on a busy machine, pings


def test_keys_let_in_an_enrolled_camera_under_its_own_name_only(site):
    cloud_keys, gate_keys, old_keys = (site.folder / name for name in ("cloud.keys", "gate", "old"))
    sparsecam("keys", "add", "old", "--out", old_keys, "--keys", cloud_keys)
    with site.cloud("--keys", cloud_keys):
        sparsecam("keys", "add", "gate", "--out", gate_keys, "--keys", cloud_keys)
        sparsecam("keys", "revoke", "old", "--keys", cloud_keys)
        with site.edge("old", "--keys", old_keys) as revoked, site.edge("none") as keyless:
            assert site.deliver("gate", "--keys", gate_keys)[0] == 0
            code, errors = site.deliver("yard", "--keys", gate_keys)
            assert code == 1 and "cannot write as another camera" in errors
            for shut_out in (revoked, keyless):
                wait_for_line(shut_out, "refuses our key")
    assert site.count("SELECT count(*) FROM recordings") == 1
    site.assert_holds_the_clip("gate")


def test_a_second_cloud_on_the_same_port_says_so(site):
    with site.cloud():
        options = ("--bind", site.address, "--store", site.folder / "other", "--decoder", "none")
        assert "already in use" in sparsecam("cloud", *options, expect=1).stderr
