"""Every shipped graph, and the test graph, must suit TensorRT. No GPU is needed to tell."""

import json
from pathlib import Path

import pytest

from trt_engines.half_precision import to_half_precision
from trt_engines.onnx_files import read_model, signature_of
from trt_engines.profiles import Profile
from trt_engines.tensorrt_api import build_plan

ROOT = Path(__file__).parents[2]
SHIPPED = sorted(path for part in ("edge", "cloud") for path in (ROOT / part).rglob("*.onnx"))


@pytest.fixture(params=[None, *SHIPPED], ids=lambda path: path.name if path else "test graph")
def path(request, network):
    return request.param or network.path


def test_opset_is_17(path):
    # At opset 20, parsers up to TensorRT 11.1 silently turn linear GridSample into nearest.
    assert [(opset.domain, opset.version) for opset in read_model(path).opset_import] == [("", 17)]


def test_half_precision_graph_compiles_under_tensorrt_rtx(path):
    trt = pytest.importorskip("tensorrt_rtx_bindings")
    signature = signature_of(read_model(path), path)
    examples = json.loads(signature.metadata["example_shapes"])
    smallest = tuple(tuple(examples[name]) for name in signature.inputs)
    # The hardest kind of profile that a runner asks for: batch, height and width all vary.
    largest = tuple(
        tuple(fixed or 2 * size for fixed, size in zip(sizes, examples[name], strict=True))
        for name, sizes in signature.inputs.items()
    )
    profile = Profile(smallest, smallest, largest)
    graph = to_half_precision(read_model(path)).SerializeToString()
    assert build_plan(trt, graph, signature.inputs, profile, workspace_mb=1024)
