import sys
from types import SimpleNamespace

import pytest

from tests.trt_engines import fake_pycuda, fake_tensorrt, graphs
from trt_engines import cuda, selection
from trt_engines.errors import EngineError
from trt_engines.runner import Network


@pytest.fixture(autouse=True)
def fresh_machine(tmp_path, monkeypatch):
    """No driver, no cached engine and nothing logged yet, whatever machine runs the tests."""

    def no_driver():
        raise EngineError("there is no NVIDIA driver")

    monkeypatch.setattr(cuda, "require_driver", no_driver)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    selection._log_once.cache_clear()


@pytest.fixture
def network(tmp_path):
    return Network(graphs.write_warp_graph(tmp_path / "warp.onnx"), graphs.warp_module)


@pytest.fixture
def gpu(fresh_machine, monkeypatch):
    """A driver and PyCUDA, but no torch."""
    gpu = fake_pycuda.Gpu()
    driver = fake_pycuda.make_driver(gpu)

    def no_torch():
        raise EngineError("torch sees no GPU")

    monkeypatch.setattr(cuda, "require_driver", lambda: None)
    monkeypatch.setattr("trt_engines.torch_runner.require_torch_on_cuda", no_torch)
    monkeypatch.setattr(selection, "require_torch_on_cuda", no_torch)
    monkeypatch.setitem(sys.modules, "pycuda", SimpleNamespace(driver=driver))
    monkeypatch.setitem(sys.modules, "pycuda.driver", driver)
    yield gpu
    assert not gpu.context_stack


@pytest.fixture
def install_tensorrt(gpu, monkeypatch):
    behaviour = fake_tensorrt.Behaviour()

    def install(version):
        module = fake_tensorrt.make_tensorrt(version, gpu, behaviour)
        monkeypatch.setitem(sys.modules, "tensorrt", module)
        return behaviour

    return install


@pytest.fixture
def tensorrt(install_tensorrt):
    return install_tensorrt("10.3.0")
