from contextlib import closing

import numpy as np
import pytest

from cloud.csvideonet import tiles
from cloud.decoders import open_decoder
from cloud.options import DecoderOptions
from cloud.workers import NO_WORKERS
from edge.options import EdgeOptions
from sparsecam.roundtrip import Stream
from tests.streams import psnrs, walkers
from trt_engines.backend import Backend


@pytest.mark.parametrize("seed", range(5))
def test_tiles_are_bounded_and_cover_inputs_of_every_scale(seed):
    rng = np.random.default_rng(seed)
    height, width = rng.integers(1, 100, 2) * tiles.GRID
    inputs = [rng.random((1, 2, height // cell, width // cell)) for cell in (1, 8)]

    def module(*parts):
        assert max(parts[0].shape) <= tiles.MAX_SIDE + 2 * tiles.MARGIN
        return parts

    assert all(map(np.array_equal, inputs, tiles.tiled(module, NO_WORKERS)(*inputs)))


def test_tiles_leave_no_seams(monkeypatch):
    frames = walkers(2, 192, 160, gray=True)
    stream = Stream(frames, EdgeOptions(cr=25), 100_000)
    with closing(open_decoder(DecoderOptions(), Backend.onnxruntime)) as decoder:
        whole = list(stream.restore(decoder))
        monkeypatch.setattr(tiles, "MAX_SIDE", 96)
        tiled = list(stream.restore(decoder))
    assert psnrs(frames, tiled) == pytest.approx(psnrs(frames, whole), abs=0.005)
    for one, other in zip(whole, tiled, strict=True):
        assert np.abs(one.planes[0].astype(int) - other.planes[0]).max() <= 1
