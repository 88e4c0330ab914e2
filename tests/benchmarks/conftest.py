import pytest

from benchmarks import jetson
from benchmarks.setup import Setup
from trt_engines.backend import Backend


@pytest.fixture
def setup(tmp_path):
    return Setup([], None, None, Backend.onnxruntime, workspace=tmp_path)


@pytest.fixture
def board(tmp_path, monkeypatch):
    """The folder in which a Jetson's files are looked for."""
    monkeypatch.setattr(jetson, "MONITORS", tmp_path / "ina3221")
    monkeypatch.setattr(jetson, "NVPMODEL", tmp_path / "nvpmodel")
    caches = (jetson.power_mode, jetson._input_rails)
    for each in caches:
        each.cache_clear()
    yield tmp_path
    for each in caches:
        each.cache_clear()
