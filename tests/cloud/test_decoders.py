from contextlib import ExitStack, closing
from dataclasses import replace

import numpy as np
import pytest

from cloud.decoders import open_decoder
from cloud.options import DecoderName, DecoderOptions
from edge.options import EdgeOptions, Sensing
from protocol.pictures import Frame, Picture, PictureFormat
from sparsecam.roundtrip import Stream
from tests.clips import moving_frames, same_planes
from tests.streams import psnrs, walkers
from trt_engines.backend import Backend

NAMES = ["csvideonet", "omp", "linear"]


@pytest.fixture(scope="module")
def restore():
    with ExitStack() as stack:
        decoders = {
            name: stack.enter_context(
                closing(open_decoder(DecoderOptions(DecoderName(name)), Backend.auto))
            )
            for name in NAMES
        }
        best = closing(open_decoder(DecoderOptions(best=True), Backend.auto))
        decoders["best"] = stack.enter_context(best)
        yield lambda name, frames, **options: list(
            Stream(frames, EdgeOptions(**options), 100_000).restore(decoders[name])
        )


@pytest.mark.parametrize("mode", [{}, {"cr": 25}, {"rate": 0.33}], ids=str)
@pytest.mark.parametrize("sensing", list(Sensing))
def test_every_decoder_takes_every_operator_and_the_network_is_best(restore, sensing, mode):
    frames = walkers(3 if "rate" in mode else 13)
    scores = {}
    for name in NAMES:
        pictures = restore(name, frames, sensing=sensing, **mode)
        scores[name] = psnrs(frames, pictures).mean()
        assert min(psnrs(frames, pictures, plane).mean() for plane in (1, 2)) > 30
    assert min(scores.values()) > 19
    assert scores["csvideonet"] > scores["linear"]


def test_the_network_follows_motion_that_the_linear_decoder_smears(restore):
    scene = walkers(1, 200, 160, gray=True)[0].picture
    form = replace(scene.format, width=160, height=128)
    frames = [
        Frame(Picture(form, (scene.planes[0][t : t + 128, 2 * t : 2 * t + 160],)), t)
        for t in range(11)
    ]
    network, linear = (psnrs(frames, restore(n, frames, cr=25)).mean() for n in NAMES[::2])
    assert network > linear + 4


@pytest.mark.parametrize("mode", [{}, {"cr": 50}, {"rate": 0.1}], ids=str)
def test_the_best_size_beats_the_live_one(restore, mode):
    frames = walkers(2 if "rate" in mode else 13, gray=True)
    best, live = (psnrs(frames, restore(name, frames, **mode)) for name in ("best", "csvideonet"))
    assert best.mean() > live.mean()


def test_sensor_noise_has_the_asked_power_and_is_the_same_each_time(restore):
    picture = Picture(PictureFormat(64, 64, gray=True), (np.full((64, 64), 100, np.uint8),))
    first, again = (restore("linear", [Frame(picture, 0)], rate=1, noise_snr=20)[0] for _ in "ab")
    assert first.planes[0].std() == pytest.approx(10, abs=0.3)
    assert same_planes(first, again)


@pytest.mark.parametrize("name", [*NAMES, "best"])
@pytest.mark.parametrize("size", [(1, 1), (7, 5), (101, 67)])
def test_any_size_comes_back_whole(restore, name, size):
    frames = moving_frames(3, *size)
    pictures = restore(name, frames)
    assert [tuple(p.shape for p in picture.planes) for picture in pictures] == [
        frames[0].picture.format.plane_shapes
    ] * 3
    assert psnrs(frames, pictures).min() > 30


@pytest.mark.parametrize("level", [0, 16, 128, 255])
@pytest.mark.parametrize("mode", [{}, {"cr": 100}], ids=str)
def test_flat_frames_stay_flat(restore, level, mode):
    picture = Picture(PictureFormat(64, 64, gray=True), (np.full((64, 64), level, np.uint8),))
    for restored in restore("csvideonet", [Frame(picture, t) for t in range(12)], **mode):
        assert np.abs(restored.planes[0].astype(int) - level).max() <= 1


def test_a_still_scene_does_not_drift(restore):
    picture = walkers(1)[0].picture
    pictures = restore("csvideonet", [Frame(picture, t) for t in range(65)])
    assert all(same_planes(pictures[0], later) for later in pictures)


@pytest.mark.parametrize("mode", [{}, {"cr": 25}], ids=str)
def test_the_network_leaves_no_ghost_after_a_scene_cut(restore, mode):
    frames = walkers(11, gray=True)
    frames[5:] = [
        Frame(Picture(f.picture.format, (255 - f.picture.planes[0][::-1],)), f.time_us)
        for f in frames[5:]
    ]
    network, linear = (psnrs(frames, restore(n, frames, **mode)) for n in NAMES[::2])
    assert (network - linear).min() > -0.5  # a ghost would cost several dB
    assert network.mean() > linear.mean()


def test_decoding_from_a_later_key_frame_gives_the_same_pictures(restore):
    frames = walkers(23, gray=True)
    whole, tail = restore("csvideonet", frames, cr=50), restore("csvideonet", frames[10:], cr=50)
    assert all(same_planes(a, b) for a, b in zip(whole[10:], tail, strict=True))
