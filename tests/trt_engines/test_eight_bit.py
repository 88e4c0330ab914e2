from pathlib import Path

import numpy as np
import pytest

from tests.trt_engines.graphs import constant, make_model, node
from trt_engines.calibration import calibrate
from trt_engines.eight_bit import to_eight_bit
from trt_engines.runner import Network
from trt_engines.selection import open_runner


def pyramid(rng):
    """Its residual channels differ fifty times in size; one channel is dead, one only a bias."""
    nodes, weights = [constant("twice", [1, 1, 2, 2])], {}

    def conv(source, name, shape, gain=1.0, **settings):
        weights[f"{name}.w"] = np.float32(gain * rng.normal(0, np.prod(shape[1:]) ** -0.5, shape))
        weights[f"{name}.b"] = np.float32(np.ravel(gain)[: shape[0]] * rng.normal(0, 0.1, shape[0]))
        inputs = [source, f"{name}.w", f"{name}.b"]
        nodes.append(node("Conv", inputs, name, pads=[shape[2] // 2] * 4, **settings))

    loudness = np.geomspace(1, 50, 8).reshape(8, 1, 1, 1)
    conv("x", "first", (8, 3, 3, 3))
    conv("first", "second", (8, 8, 1, 1))
    conv("second", "fine", (8, 8, 3, 3), loudness)
    conv("second", "mixed", (8, 8, 1, 1))
    weights["mixed.w"][:2], weights["mixed.b"][:2] = 0, (0, 1)
    nodes.append(node("Relu", ["mixed"], "rectified"))
    conv("rectified", "coarse", (8, 1, 3, 3), loudness, group=8, strides=[2, 2])
    nodes.append(node("Resize", ["coarse", "", "twice"], "doubled"))
    nodes.append(node("Add", ["fine", "doubled"], "total"))
    conv("total", "y", (4, 8, 1, 1))
    weights["y.w"] /= loudness.reshape(1, 8, 1, 1)
    return make_model(nodes, {"x": [1, 3, "h", "w"]}, {"y": [1, 4, "h", "w"]}, weights)


@pytest.mark.parametrize("seed", range(3))
def test_the_int8_graph_keeps_quiet_channels_and_its_first_layers_in_float(seed):
    rng = np.random.default_rng(seed)
    model = pyramid(rng)
    picture, *others = rng.normal(size=(9, 1, 3, 16, 24)).astype(np.float32)
    calibrate(model, others)
    kinds = [n.op_type for n in to_eight_bit(model).graph.node if "Conv" in n.op_type]
    assert kinds == ["Conv"] * 2 + ["QLinearConv"] * 3
    exact, quick = (
        open_runner(Network(Path("pyramid"), graph=model, on_cpu=on_cpu))(picture)[0]
        for on_cpu in (None, to_eight_bit)
    )
    assert 0 < (quick - exact).std() < 0.05 * exact.std()
