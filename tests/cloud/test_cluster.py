import socket
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from cloud.cluster.connection import Cluster
from cloud.cluster.job import Job
from cloud.excerpts import choose_excerpts
from cloud.options import DecoderOptions
from cloud.player import Player
from cloud.reading import restored_frames
from cloud.store import StoreReader
from protocol.errors import SparsecamError
from tests.clips import read_frames, same_planes
from tests.processes import free_address, sparsecam, started, wait_until
from tests.streams import recording, store_messages, walkers
from trt_engines.backend import Backend

distributed = pytest.importorskip("distributed")


@contextmanager
def dask(*arguments):
    command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard"]
    command += ["--dashboard-address", "127.0.0.1:0"]
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], stderr=subprocess.DEVNULL) as run:
        try:
            yield run
        finally:
            run.kill()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def worker(address):
    return dask("worker", address, "--nthreads", "1", "--no-nanny")


@pytest.fixture(scope="module")
def cluster():
    """Its address, and a client of the test's own."""
    address = free_address()
    with ExitStack() as stack:
        stack.enter_context(dask("scheduler", "--port", address.rsplit(":", 1)[1]))
        stack.enter_context(worker(address))
        yield address, stack.enter_context(distributed.Client(address, timeout=120))


def frames(folder, scheduler=None, **choice):
    player = Player(DecoderOptions(), Backend.auto, scheduler)
    with StoreReader(folder) as store, closing(player):
        yield from filter(None, restored_frames(store, choose_excerpts(store, **choice), player))


def assert_same(first, second):
    assert [frame.notes.index for frame in first] == [frame.notes.index for frame in second]
    assert all(same_planes(a.picture, b.picture) for a, b in zip(first, second, strict=True))


@pytest.mark.parametrize("mode", [{}, {"cr": 25}, {"rate": 0.1}], ids=str)
def test_a_cluster_gives_the_local_pictures_even_past_a_hole(cluster, tmp_path, mode):
    clip = walkers(32, 64, 64) * 2 if not mode else walkers(25 if "cr" in mode else 6, 64, 64)
    messages = recording([replace(f, time_us=n * 100_000) for n, f in enumerate(clip)], **mode)
    del messages[3]
    store_messages(tmp_path, messages)
    local = list(frames(tmp_path, since=0.1))
    assert 3 < len(local) < len(clip) - 1
    assert_same(local, list(frames(tmp_path, cluster[0], since=0.1)))


def test_a_worker_killed_in_a_job_costs_no_frame(cluster, tmp_path):
    address, client = cluster
    store = store_messages(tmp_path / "store", recording(walkers(41, 96, 96), cr=25))
    sparsecam("export", "--store", store, "--video", tmp_path / "local.y4m")
    client.wait_for_workers(1)
    steady = set(client.nthreads())
    options = ("--store", store, "--video", tmp_path / "remote.y4m", "--scheduler", address)
    with worker(address) as doomed:
        client.wait_for_workers(2)
        (name,) = set(client.nthreads()) - steady
        with started("export", *options) as export:
            wait_until(lambda: client.processing()[name])
            doomed.kill()
            assert export.wait() == 0, export.stderr.read()
    assert (tmp_path / "remote.y4m").read_bytes() == (tmp_path / "local.y4m").read_bytes()


def test_a_cloud_writes_its_videos_through_the_cluster(cluster, tmp_path):
    store_messages(tmp_path, recording(walkers(23, 64, 64), cr=25))
    options = ("--bind", free_address(), "--http", "off", "--scheduler", cluster[0])
    with distributed.get_task_stream(cluster[1]) as tasks, StoreReader(tmp_path) as store:
        (stored,) = store.recordings("gate")
        with started("cloud", "--store", tmp_path, *options):
            wait_until(lambda: store.videos(stored))
        assert len(read_frames(store.videos(stored)[0].path)) == 23
    assert len(tasks.data) == 3


def test_a_worker_with_other_weights_refuses(cluster):
    hello, chunk, _ = recording(walkers(1, 32, 32))
    with closing(Cluster(cluster[0], DecoderOptions(), Backend.auto)) as link:
        job = Job(replace(link.decoding, weights_digest="other"), hello, (chunk,), range(1))
        with pytest.raises(SparsecamError, match="other weights"):
            link.result(link.submit(job))


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("tcp://192.0.2.1:8786", "needs tls://"),
        ("tls://127.0.0.1:1", "needs a certificate"),
        ("localhost", "takes tcp://H:P or tls://H:P"),
    ],
)
def test_an_unsafe_or_malformed_address_is_refused_before_connecting(address, message, monkeypatch):
    monkeypatch.setattr(distributed, "Client", None)
    with pytest.raises(SparsecamError, match=message):
        Cluster(address, DecoderOptions(), Backend.auto)


@pytest.mark.soak
def test_tls_lets_in_only_those_with_a_certificate(tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"]
    subprocess.run([*request, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    address = free_address().replace("tcp", "tls")
    store = store_messages(tmp_path / "store", recording(walkers(3, 32, 32)))
    export = ("export", "--store", store, "--video", tmp_path / "v.y4m", "--scheduler", address)
    with ExitStack() as stack:
        with monkeypatch.context() as patch:
            patch.setenv("DASK_DISTRIBUTED__COMM__TLS__CA_FILE", str(certificate))
            for role in ("SCHEDULER", "WORKER", "CLIENT"):
                patch.setenv(f"DASK_DISTRIBUTED__COMM__TLS__{role}__CERT", str(certificate))
                patch.setenv(f"DASK_DISTRIBUTED__COMM__TLS__{role}__KEY", str(key))
            port = address.rsplit(":", 1)[1]
            scheduler = stack.enter_context(dask("scheduler", "--protocol", "tls", "--port", port))
            stack.enter_context(worker(address))
            wait_until(lambda: scheduler.poll() or is_listening(int(port)))
            assert "exported 3 frames" in sparsecam(*export).stderr
        assert "needs a certificate" in sparsecam(*export, expect=1).stderr
