import ctypes
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from cloud.omp.cuda import KERNEL_SOURCE
from tests.cloud.omp.shim_pycuda import ShimGpu
from trt_engines.backend import Backend


@pytest.fixture(scope="session")
def shim_library(tmp_path_factory):
    if not shutil.which("g++"):
        pytest.skip("g++ is not installed")
    library = tmp_path_factory.mktemp("shim") / "omp.so"
    options = ["-O1", "-std=c++17", "-fno-strict-aliasing", "-shared", "-fPIC"]
    host = Path(__file__).with_name("host.cpp")
    subprocess.run(["g++", *options, "-I", KERNEL_SOURCE.parent, host, "-o", library], check=True)
    return ctypes.CDLL(str(library))


@pytest.fixture
def gpu(shim_library, monkeypatch):
    """PyCUDA replaced by the stand-in. The test must leave no memory and no context behind."""
    gpu = ShimGpu(shim_library)
    for name, module in gpu.modules().items():
        monkeypatch.setitem(sys.modules, name, module)
    yield gpu
    assert not gpu.allocations and not gpu.context_threads


@pytest.fixture(params=["numba", "shim-forward", "shim-reverse"])
def backend(request):
    """The CPU solver, then the CUDA solver in either thread order."""
    if request.param == "numba":
        return Backend.onnxruntime
    request.getfixturevalue("gpu").reverse = request.param == "shim-reverse"
    return Backend.tensorrt
