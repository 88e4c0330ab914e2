import numpy as np
import pytest

from cloud.csvideonet.warping import move_blocks, warp
from protocol.sensing.maps import to_blocks

torch = pytest.importorskip("torch")

from cloud.csvideonet import network  # noqa: E402


def in_torch(picture, flow, mode):
    return network.warp(torch.from_numpy(picture).float(), torch.from_numpy(flow), mode).numpy()


@pytest.mark.parametrize("reach", [0, 0.5, 5, 500])
def test_warping_agrees_with_torch_even_far_outside_the_picture(reach):
    rng = np.random.default_rng(0)
    pictures = rng.random((2, 1, 16, 48), np.float32)
    flows = rng.standard_normal((2, 2, 2, 6), np.float32) * reach
    expected = in_torch(pictures, flows, "bilinear")
    np.testing.assert_allclose(warp(pictures, flows), expected, atol=1e-3)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize(("cell", "reach"), [(8, 9), (16, 30), (16, 2000)])
def test_moving_blocks_agrees_with_torch(dtype, cell, reach):
    rng = np.random.default_rng(0)
    plane = rng.integers(256, size=(64, 96)).astype(dtype)
    flow = (rng.integers(-reach, reach, (1, 2, 64 // cell, 96 // cell)) / 4).astype(np.float32)
    flows = np.stack([to_blocks(part, 32 // cell) for part in flow[0]], -1)
    blocks = np.empty((6, 32, 32), np.float32)
    move_blocks(plane, np.argwhere(np.ones((2, 3))).copy() * 32, flows, blocks)
    expected = to_blocks(in_torch(plane[None, None], flow, "nearest"), 32)
    np.testing.assert_allclose(blocks, expected, atol=0.02)
