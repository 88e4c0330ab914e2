import pytest

from tests.trt_engines.graphs import warp_inputs, warp_module
from trt_engines.errors import EngineError
from trt_engines.runner import Network
from trt_engines.torch_runner import TorchRunner

torch = pytest.importorskip("torch")


def test_a_network_without_a_module_is_refused(network):
    with pytest.raises(EngineError, match="has no torch module"):
        TorchRunner(Network(network.path), "cpu")


def test_a_weight_that_the_file_lacks_is_an_error(network):
    with pytest.raises(EngineError, match="Missing key"):
        TorchRunner(Network(network.path, lambda: torch.nn.Conv2d(1, 1, 1)), "cpu")


def test_a_module_that_computes_something_else_is_caught(network):
    def wrong_module():
        module = warp_module()
        module.mix.padding_mode = "circular"
        return module

    runner = TorchRunner(Network(network.path, wrong_module), "cpu")
    with runner, pytest.raises(EngineError, match="differs from ONNX Runtime"):
        runner(*warp_inputs())
