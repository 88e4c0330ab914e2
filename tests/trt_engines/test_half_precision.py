import numpy as np
import onnx
from onnx import TensorProto

from tests.trt_engines.graphs import make_model, node
from trt_engines.half_precision import to_half_precision


def nodes_in_half(model):
    onnx.checker.check_model(model, full_check=True)
    graph = onnx.shape_inference.infer_shapes(model, strict_mode=True).graph
    types = {value.name: value.type.tensor_type.elem_type for value in graph.value_info}
    return {
        node.name
        for node in graph.node
        if node.op_type != "Cast" and types.get(node.output[0]) == TensorProto.FLOAT16
    }


def test_half_spreads_from_convolutions_but_not_into_grids_roots_or_residuals(network):
    half = to_half_precision(onnx.load(network.path))
    assert nodes_in_half(half) == {"flow", "mixed", "features", "scaled", "shuffled", "enlarged"}


def test_the_interface_and_the_original_are_unchanged(network):
    model = onnx.load(network.path)
    half = to_half_precision(model)
    assert model == onnx.load(network.path)
    assert (half.graph.input, half.graph.output) == (model.graph.input, model.graph.output)


def test_convolutions_read_stored_weights_directly(network):
    graph = to_half_precision(onnx.load(network.path)).graph
    read = {name for node in graph.node if node.op_type == "Conv" for name in node.input[1:]}
    assert read == {tensor.name for tensor in graph.initializer}


def test_fp32_weights_shapes_and_casts_of_other_exporters():
    nodes = [
        node("Conv", ["x", "weight"], "features"),
        node("Shape", ["features"], "shape"),
        node("Reshape", ["features", "shape"], "reshaped"),
        node("Cast", ["reshaped"], "cast", to=TensorProto.FLOAT),
        node("Add", ["cast", "features"], "y"),
    ]
    shape, weights = [1, 1, 4, 4], {"weight": np.ones((1, 1, 1, 1), np.float32)}
    half = to_half_precision(make_model(nodes, {"x": shape}, {"y": shape}, weights))
    assert nodes_in_half(half) == {"features", "reshaped"}
    assert [tensor.data_type for tensor in half.graph.initializer] == [TensorProto.FLOAT16]
