import logging
import sys

import numpy as np
import pytest

from tests.trt_engines.graphs import warp_inputs
from trt_engines import selection
from trt_engines.backend import Backend
from trt_engines.errors import EngineError
from trt_engines.selection import backend_problems, open_runner
from trt_engines.torch_runner import TorchRunner


def test_auto_explains_its_choice_once(network, caplog):
    caplog.set_level(logging.INFO)
    for _ in range(2):
        open_runner(network).close()
    assert caplog.messages == [
        "using onnxruntime: not tensorrt or torch, as there is no NVIDIA driver"
    ]


def test_auto_prefers_tensorrt(network, tensorrt):
    with open_runner(network) as runner:
        runner(*warp_inputs())
        assert runner.backend is Backend.tensorrt
    assert len(tensorrt.builds) == 1


def test_auto_takes_torch_when_a_build_fails(network, tensorrt, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setattr(selection, "TorchRunner", lambda network: TorchRunner(network, "cpu"))
    tensorrt.failing = "build_serialized_network"
    with open_runner(network) as runner:
        runner(*warp_inputs())
        assert runner.backend is Backend.torch


def test_auto_answers_rightly_after_a_mismatch(network, tensorrt, gpu, caplog):
    tensorrt.output_error = 1.0
    with open_runner(network) as runner, open_runner(network, Backend.onnxruntime) as reference:
        np.testing.assert_array_equal(runner(*warp_inputs())[0], reference(*warp_inputs())[0])
        assert runner.backend is Backend.onnxruntime
        assert not gpu.memory
    assert caplog.records[-1].levelno == logging.WARNING
    assert "using onnxruntime: not tensorrt, as output 'enlarged'" in caplog.messages[-1]


def test_auto_survives_a_gpu_fault(network, tensorrt, gpu):
    with open_runner(network) as runner:
        before = runner(*warp_inputs())
        gpu.faulted = True
        np.testing.assert_allclose(runner(*warp_inputs())[0], before[0], atol=0.01)
        assert runner.backend is Backend.onnxruntime


def test_the_last_back_end_reports_its_failure_in_one_line(network):
    picture, _ = warp_inputs()
    _, grid = warp_inputs(width=10)
    with open_runner(network) as runner:
        with pytest.raises(EngineError, match=r"^warp\.onnx cannot run on shapes [^\n]*$"):
            runner(picture, grid)
        assert len(runner(*warp_inputs())) == 2


@pytest.mark.parametrize("backend", [Backend.tensorrt, Backend.torch])
def test_a_named_back_end_never_falls_back(network, backend):
    with pytest.raises(EngineError, match=f"cannot use the {backend.value} back end: .*driver"):
        open_runner(network, backend)


@pytest.mark.parametrize(
    ("missing", "advice"),
    [("tensorrt", "--system-site-packages"), ("pycuda", r"pip install pycuda")],
)
def test_a_missing_library_comes_with_advice(network, tensorrt, monkeypatch, missing, advice):
    monkeypatch.delitem(sys.modules, "pycuda.driver")
    monkeypatch.setitem(sys.modules, missing, None)
    with pytest.raises(EngineError, match=advice):
        open_runner(network, Backend.tensorrt)


def test_problems_are_listed_for_each_back_end(install_tensorrt, gpu):
    install_tensorrt("10.16.1")
    assert backend_problems() == {
        Backend.tensorrt: None,
        Backend.torch: "torch sees no GPU",
        Backend.onnxruntime: None,
    }
    gpu.present = False
    assert "no usable GPU" in backend_problems()[Backend.tensorrt]
    install_tensorrt("8.6.2")
    assert "8.6.2 is too old" in backend_problems()[Backend.tensorrt]
