import json
from contextlib import closing
from dataclasses import replace

import cv2
import numpy as np
import pytest

from cloud.csvideonet import model as runtime
from cloud.csvideonet.shapes import LEVELS_PER_UNIT
from cloud.decoders import open_decoder
from cloud.options import DecoderOptions
from edge.options import EdgeOptions, Sensing
from protocol.errors import SparsecamError
from protocol.sensing import shipped_learned
from sparsecam.roundtrip import Stream
from tests.clips import write_clip
from tests.processes import sparsecam
from tests.streams import psnrs, walkers
from trt_engines.backend import Backend

torch = pytest.importorskip("torch")

from cloud.csvideonet import network  # noqa: E402
from cloud.csvideonet.recurrence import Recurrence  # noqa: E402
from training.decoder.episodes import Episodes  # noqa: E402
from training.decoder.fit import restore  # noqa: E402
from training.decoder.footage import Footage  # noqa: E402
from training.decoder.refiner import fit_refiner  # noqa: E402
from training.export import load_weights  # noqa: E402
from training.optimizer import Optimizer  # noqa: E402
from training.run import Budget  # noqa: E402


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder, frames = tmp_path_factory.mktemp("footage"), walkers(14)
    write_clip(folder / "clip.mp4", [frame.picture for frame in frames])
    cv2.imwrite(str(folder / "still.png"), frames[0].picture.planes[0])
    return folder


def episodes(data, convert):
    kernel = np.full((3, 3), 1 / 9, np.float32)
    source = Episodes(Footage([data]), shipped_learned(), kernel, convert, seed=3)
    return [source.video(1) for _ in range(6)]


@pytest.mark.parametrize("best", [False, True])
def test_training_and_the_cloud_compute_the_same_pictures(data, best):
    model = network.CsVideoNet(best)
    for part in runtime.PARTS:
        path = runtime.part_path(runtime.SHIPPED_WEIGHTS / (runtime.BEST if best else ""), part)
        load_weights(model.get_submodule(part), path)
    in_torch = Recurrence(model.key, model.motion, model.synthesis, network.warp, torch.zeros)
    in_cloud = runtime.Model(runtime.SHIPPED_WEIGHTS, Backend.onnxruntime, best=best)
    pairs = list(zip(episodes(data, torch.from_numpy), episodes(data, np.asarray), strict=True))
    assert {episode.looks_ahead for episode, _ in pairs} == {True, False}
    with torch.no_grad():
        for tensors, arrays in pairs:
            difference = np.stack(restore(in_torch, tensors)) - restore(
                replace(in_cloud.place.views[0], flow_steps=2, thrifty=False), arrays
            )
            assert np.sqrt(np.square(difference).mean()) * LEVELS_PER_UNIT < 0.3
    in_cloud.close()


def test_the_optimiser_fits_a_convolution():
    torch.manual_seed(0)
    teacher, student, inputs = (
        torch.nn.Conv2d(16, 16, 3),
        torch.nn.Conv2d(16, 16, 3),
        torch.randn(8, 16, 12, 12),
    )
    optimizer, losses = Optimizer([(0.02, student.parameters())], decay=0, hold=0.3), []
    for step in range(200):
        losses.append((student(inputs) - teacher(inputs).detach()).square().mean())
        optimizer.descend(losses[-1], step, step / 200, max_norm=1)
    assert losses[-1] < losses[0] / 100


@pytest.mark.soak
def test_a_fresh_refiner_soon_beats_the_codecs_own_picture(data, tmp_path):
    torch.manual_seed(0)
    refiner, budget = network.Refiner(), Budget(1, steps=200)
    fit_refiner(refiner, Footage([data]), shipped_learned(), tmp_path, budget, fresh=True)
    last_line = (tmp_path / "history.jsonl").read_text().splitlines()[-1]
    assert json.loads(last_line)["refiner_gain_db"] > 0.02


def test_a_run_resumes_and_its_weights_and_operator_work_in_the_pipeline(data, tmp_path):
    out = tmp_path / "run"
    sparsecam("train", "decoder", data, "--out", out, "--steps", 1)
    first = json.loads((out / "history.jsonl").read_text())
    again = sparsecam("train", "decoder", data, "--out", out, "--steps", 3)
    assert f"resuming at step {first['step']}" in again.stderr
    assert json.loads((out / "history.jsonl").read_text().splitlines()[-1])["step"] == 3

    other = sparsecam("train", "decoder", data, "--out", out, "--from", "shipped", expect=1)
    assert "holds another run" in other.stderr

    assert (out / "learned.operator").read_bytes() != shipped_learned().to_bytes()
    options = (
        "--weights",
        out,
        "--operator",
        out / "learned.operator",
        "--detector",
        "none",
        "--best",
    )
    done = sparsecam(
        "run", data / "clip.mp4", "--store", tmp_path / "store", "--fast", "--json", *options
    )
    assert json.loads(done.stdout)["psnr"] > 33


def test_the_papers_model_trains_and_restores_its_own_streams_only(data, tmp_path):
    sparsecam("train", "decoder", data, "--preset", "paper", "--out", tmp_path, "--steps", 4)
    frames = walkers(11, 64, 64, gray=True)

    def scores(weights, sensing=Sensing.bernoulli):
        stream = Stream(frames, EdgeOptions(cr=25, sensing=sensing), 100_000)
        with closing(open_decoder(DecoderOptions(weights=weights), Backend.auto)) as decoder:
            return psnrs(frames, list(stream.restore(decoder)))

    alone = scores(tmp_path / "cnn-alone")
    assert alone[0] > alone[1] > 18  # it starts as the linear decoder
    assert len(scores(tmp_path)) == 11
    with pytest.raises(SparsecamError, match="bernoulli with --cr only"):
        scores(tmp_path, Sensing.learned)
