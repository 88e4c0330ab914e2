import json

import numpy as np
import onnx
import pytest

from tests.trt_engines import graphs
from trt_engines.errors import EngineError
from trt_engines.onnx_files import read_weights
from trt_engines.runner import Network
from trt_engines.selection import open_runner


def test_weights_come_back_as_float32(network):
    weights = read_weights(network.path)
    assert weights.keys() == graphs.weights().keys()
    for name, stored in graphs.weights().items():
        assert weights[name].dtype == np.float32
        np.testing.assert_array_equal(weights[name], stored)


def test_metadata(network):
    assert json.loads(open_runner(network).signature.metadata["example_shapes"]) == graphs.SHAPES


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(EngineError, match=r"cannot read .*absent\.onnx: No such file"):
        open_runner(Network(tmp_path / "absent.onnx"))


@pytest.mark.parametrize("damage", [lambda _: b"", lambda _: b"hello\n", lambda b: b[:300]])
def test_other_files_are_refused(network, damage):
    network.path.write_bytes(damage(network.path.read_bytes()))
    with pytest.raises(EngineError, match="not an ONNX file"):
        open_runner(network)


def test_inputs_of_another_type_are_refused(network):
    model = onnx.load(network.path)
    model.graph.input[0].type.tensor_type.elem_type = onnx.TensorProto.FLOAT16
    onnx.save(model, network.path)
    with pytest.raises(EngineError, match=r"'picture' .* not float32"):
        open_runner(network)
