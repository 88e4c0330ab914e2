"""The benchmarks that run beside a peer."""

import sys
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks import decode, encode, omp
from benchmarks.paper import write_untrained
from cloud.csvideonet.model import part_path
from cloud.csvideonet.paper.track import PAPER_PARTS
from cloud.omp import Problem
from cloud.omp.cpu import CpuSolver
from trt_engines.onnxruntime_runner import OnnxRuntimeRunner
from trt_engines.runner import Network
from trt_engines.torch_runner import TorchRunner


@pytest.fixture
def brief_omp(monkeypatch):
    for name, value in {"SIGNALS": 600, "GPU_SIGNALS": 600, "ROUNDS": 1}.items():
        monkeypatch.setattr(omp, name, value)


def test_omp_gives_the_answers_of_spams(setup, brief_omp):
    pytest.importorskip("spams")
    speed, agreement, *_ = omp.measure(setup)
    assert (speed.case, speed.peer, speed.unit) == ("85x256", "SPAMS", "signals/s")
    assert speed.peer_value > 0 and agreement.value > 98


def test_omp_says_that_spams_is_missing(setup, brief_omp, monkeypatch, caplog, capsys):
    monkeypatch.setitem(sys.modules, "spams", None)
    rows = list(omp.measure(setup))
    assert rows[0].case == "85x256" and not any(row.peer for row in rows)
    assert "pip install spams-bin" in caplog.text and not capsys.readouterr().out


def test_a_peer_with_other_answers_is_not_compared(setup, brief_omp):
    dictionary, signals = omp.workload(setup, 100)
    with (
        closing(CpuSolver(Problem(dictionary, 21))) as ours,
        closing(CpuSolver(Problem(dictionary, 21, order_recursive=True))) as other,
    ):
        peer = omp.Peer("another rule", lambda: other.solve(signals), omp.dense)
        speed, agreement = omp.compare("case", ours, signals, peer)
    assert speed.peer_value is None and agreement.value < 50


def test_the_gpu_peer_gives_our_answers_on_the_cpu(setup, brief_omp):
    pytest.importorskip("orthogonal_matching_pursuit_gpu")
    dictionary, signals = omp.workload(setup, 300)
    problem = Problem(dictionary, 21)
    with closing(CpuSolver(problem)) as ours:
        speed, agreement = omp.compare(
            "case", ours, signals, omp.torch_peer(problem, signals, "cpu")
        )
    assert speed.peer_value > 0 and agreement.value > 98


def test_decode_starts_with_the_headline_beside_the_papers_model(setup, monkeypatch):
    monkeypatch.setattr(decode, "SMALL_FRAMES", 2)
    monkeypatch.setitem(sys.modules, "torch", None)
    row = next(decode.measure(setup))
    assert (row.case, row.backend) == ("160x160-cr25-csvideonet", "onnxruntime")
    assert row.value > 0 and row.peer_value > 0


@pytest.mark.parametrize("part", PAPER_PARTS)
def test_the_weightless_graphs_are_the_papers_network(part, tmp_path):
    pytest.importorskip("torch")
    from cloud.csvideonet.paper.network import PaperNet

    path = part_path(write_untrained(tmp_path), part)
    network, rng = Network(path, lambda: PaperNet().get_submodule(part)), np.random.default_rng(0)
    with OnnxRuntimeRunner(network) as graph, TorchRunner(network, "cpu") as module:
        side = 32 if part == "paper_lstm" else 1
        shapes = [(2, shape[1], side, side) for shape in graph.signature.inputs.values()]
        inputs = [rng.normal(size=shape).astype(np.float32) for shape in shapes]
        for ours, theirs in zip(graph(*inputs), module(*inputs), strict=True):
            assert_allclose(ours, theirs, atol=1e-4)
            assert 1e-3 < ours.std() < 10


def test_encode_runs_beside_x264(setup, monkeypatch):
    monkeypatch.setattr(encode, "FRAMES", 2)
    monkeypatch.setattr(encode, "ROUNDS", 1)
    (row,) = encode.measure(replace(setup, only=["*default"]))
    assert (row.case, row.peer) == ("720p-default", "x264 ultrafast")
    assert row.value > 0 and row.peer_value > 0
