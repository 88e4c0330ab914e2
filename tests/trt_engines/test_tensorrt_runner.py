"""The TensorRT runner against the stand-ins. Nothing here touches TensorRT or a GPU."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.trt_engines.graphs import warp_inputs, write_warp_graph
from trt_engines.backend import Backend
from trt_engines.engine_cache import cache_folder
from trt_engines.errors import EngineError
from trt_engines.selection import open_runner
from trt_engines.tensorrt_runner import LOADED_ENGINES


def run_once(network, batch=1, **options):
    with open_runner(network, Backend.tensorrt, **options) as runner:
        return runner(*warp_inputs(batch))


def cached_files():
    return sorted(cache_folder().glob("*"))


def test_a_build_has_the_workspace_limit_and_no_tf32(network, tensorrt):
    run_once(network, workspace_mb=64)
    assert tensorrt.builds == [{"workspace": 64 * 2**20, "flags": set()}]


def test_a_second_runner_loads_the_cached_engine(network, tensorrt):
    first, second = run_once(network, batch=3), run_once(network, batch=7)
    assert len(tensorrt.builds) == len(cached_files()) == 1
    np.testing.assert_allclose(first[0].mean(), second[0].mean(), rtol=0.1)


def test_new_weights_and_another_gpu_get_their_own_engines(network, tensorrt, gpu):
    run_once(network)
    write_warp_graph(network.path, seed=1)
    run_once(network)
    gpu.name = "Another GPU"
    run_once(network)
    assert len(tensorrt.builds) == len(cached_files()) == 3


@pytest.mark.parametrize(
    "damage",
    [lambda b: b[:-100], lambda b: b"", lambda b: b"\xff" + b, lambda b: b[:-9] + b"?" + b[-8:]],
)
def test_a_damaged_engine_is_rebuilt_and_never_loaded(network, tensorrt, caplog, damage):
    run_once(network)
    (file,) = cached_files()
    intact = file.read_bytes()
    file.write_bytes(damage(intact))
    caplog.clear()
    run_once(network)
    assert file.read_bytes() == intact
    assert len(caplog.messages) == 1
    assert "damaged or foreign" in caplog.text


def test_an_engine_copied_from_another_gpu_is_rebuilt(network, tensorrt, gpu):
    run_once(network)
    (foreign,) = cached_files()
    gpu.name = "Another GPU"
    run_once(network)
    (own,) = set(cached_files()) - {foreign}
    foreign.replace(own)
    run_once(network)
    assert len(tensorrt.builds) == 3


def test_an_upgrade_replaces_the_engine_and_says_why(network, install_tensorrt, caplog):
    install_tensorrt("10.3.0")
    run_once(network)
    tensorrt = install_tensorrt("11.4.0.106")
    run_once(network)
    assert (len(tensorrt.builds), len(cached_files())) == (2, 1)
    assert "for TensorRT 10.3.0, not 11.4.0.106" in caplog.messages[-1]


def test_an_intact_engine_that_does_not_load_is_rebuilt(network, tensorrt):
    run_once(network)
    tensorrt.failing = "deserialize_cuda_engine"
    run_once(network)
    assert len(tensorrt.builds) == 2


def test_an_unwritable_cache_only_warns(network, tensorrt, caplog):
    cache_folder().parents[1].write_text("a file where the folder should be")
    assert len(run_once(network)) == 2
    assert "cannot cache" in caplog.text


@pytest.mark.parametrize("error", [0.1, np.nan, np.inf])
def test_an_engine_with_wrong_output_is_refused_and_not_cached(network, tensorrt, error):
    tensorrt.output_error = error
    with pytest.raises(EngineError, match=r"'enlarged' of warp\.onnx differs"):
        run_once(network)
    assert not cached_files()
    assert not tensorrt.engines


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("parse", "In node 3: UNSUPPORTED_NODE"),
        ("build_serialized_network", "build failed"),
        ("create_execution_context", "does not load"),
        ("set_tensor_address", "cannot bind"),
        ("execute_async_v3", "did not start"),
    ],
)
def test_every_reported_failure_is_noticed(network, tensorrt, gpu, call, message):
    tensorrt.failing = call
    with pytest.raises(EngineError, match=message):
        run_once(network)
    assert not gpu.memory
    assert not cached_files()


def test_what_stays_loaded_is_bounded_and_freed_on_closing(network, tensorrt, gpu):
    with open_runner(network, Backend.tensorrt) as runner:
        for width in range(2, 20, 2):
            runner(*warp_inputs(width=width))
        assert len(tensorrt.engines) == LOADED_ENGINES
        assert len(gpu.memory) == 4  # One buffer for each input and output.
        assert not gpu.context_stack  # A leaked runner must not make PyCUDA abort at exit.
    assert not tensorrt.engines
    assert not gpu.memory


def test_threads_each_own_a_runner(network, tensorrt, gpu):
    expected = run_once(network)
    both_open = threading.Barrier(2, timeout=30)

    def work(_):
        with open_runner(network, Backend.tensorrt) as runner:
            both_open.wait()
            outputs = runner(*warp_inputs())
        assert not gpu.context_stack
        return outputs

    with ThreadPoolExecutor(2) as pool:
        for outputs in pool.map(work, range(2)):
            np.testing.assert_array_equal(outputs[0], expected[0])
