"""What callers may expect of every back end."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from tests.trt_engines.graphs import make_model, node, warp_inputs
from trt_engines.backend import Backend
from trt_engines.errors import EngineError
from trt_engines.runner import Network
from trt_engines.selection import open_runner
from trt_engines.torch_runner import TorchRunner


@pytest.fixture(params=["auto", "onnxruntime", "torch", "tensorrt 10.3.0", "tensorrt 11.4.0.106"])
def runner(request, network):
    name, _, version = request.param.partition(" ")
    if version:
        request.getfixturevalue("install_tensorrt")(version)
    if name == "torch":
        pytest.importorskip("torch")
        opened = TorchRunner(network, device="cpu")
    else:
        opened = open_runner(network, Backend(name), threads=1)
    with opened:
        assert opened.backend == ("onnxruntime" if name == "auto" else name)
        yield opened


def test_outputs_match_the_onnx_reference_as_shapes_vary(runner, network):
    evaluator = ReferenceEvaluator(str(network.path))
    for batch, height, width in [(1, 2, 4), (3, 4, 2), (2, 4, 2), (1, 2, 4)]:
        picture, grid = warp_inputs(batch, height, width)
        expected = evaluator.run(None, {"picture": picture, "grid": grid})
        for actual, wanted in zip(runner(picture, grid), expected, strict=True):
            assert (actual.dtype, actual.shape) == (np.float32, wanted.shape)
            np.testing.assert_allclose(actual, wanted, atol=0.02)


def test_strided_and_read_only_inputs_are_read_correctly(runner):
    picture, grid = warp_inputs()
    mirrored = picture[..., ::-1]
    expected = runner(mirrored.copy(), grid)
    grid.flags.writeable = False
    for actual, wanted in zip(runner(mirrored, grid), expected, strict=True):
        np.testing.assert_array_equal(actual, wanted)


def test_outputs_belong_to_the_caller(runner):
    outputs = runner(*warp_inputs())
    copies = [output.copy() for output in outputs]
    runner(*warp_inputs(seed=1))
    runner.close()
    for output, copy in zip(outputs, copies, strict=True):
        assert output.flags.writeable
        np.testing.assert_array_equal(output, copy)


@pytest.mark.parametrize("backend", [Backend.onnxruntime, Backend.tensorrt])
@pytest.mark.parametrize("kind", ["INT64", "INT32", "FLOAT16"])
def test_outputs_of_other_types_come_as_float32(tensorrt, backend, kind):
    kind = onnx.TensorProto.DataType.Value(kind)
    model = make_model([node("Cast", ["x"], "y", to=kind)], {"x": [1, 3]}, {"y": [1, 3]}, {})
    model.graph.output[0].type.tensor_type.elem_type = kind
    with open_runner(Network(Path("labels"), graph=model), backend) as runner:
        (output,) = runner(np.float32([[3, 0, 79]]))
    assert (output.dtype, output.tolist()) == (np.float32, [[3, 0, 79]])


def test_bad_inputs_are_named(runner):
    picture, grid = warp_inputs()
    with pytest.raises(EngineError, match="got 1 arrays"):
        runner(picture)
    for bad in (picture.astype(np.float64), picture[0], picture[:, :3], picture[:0]):
        with pytest.raises(EngineError, match=r"'picture' .* float32 \(1\+, 4, 1\+, 1\+\)"):
            runner(bad, grid)


def test_other_threads_and_calls_after_closing_are_refused(runner):
    with ThreadPoolExecutor(1) as pool, pytest.raises(EngineError, match="another thread"):
        pool.submit(runner, *warp_inputs()).result()
    runner.close()
    with pytest.raises(EngineError, match="closed"):
        runner(*warp_inputs())


def test_importing_loads_no_heavy_library():
    script = "import sys, trt_engines; print(*sys.modules)"
    root = Path(__file__).parents[2]
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=root, text=True).split()
    assert not {"tensorrt", "pycuda", "torch", "onnx", "onnxruntime"} & set(loaded)
