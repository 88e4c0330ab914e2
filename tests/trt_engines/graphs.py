"""A small network, stored the way the shipped ones are, as an ONNX file and as a torch module."""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

SHAPES = {"picture": [1, 4, 16, 24], "grid": [1, 16, 24, 2]}


def weights(seed=0):
    rng = np.random.default_rng(seed)
    shapes = {"flow.weight": (2, 4, 3, 3), "mix.weight": (4, 4, 3, 3), "mix.bias": (4,)}
    return {name: rng.normal(0, 0.2, shape).astype(np.float16) for name, shape in shapes.items()}


def make_model(nodes, inputs, outputs, initializers):
    def declare(shapes):
        return [helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in shapes.items()]

    tensors = [numpy_helper.from_array(values, name) for name, values in initializers.items()]
    graph = helper.make_graph(nodes, "test", declare(inputs), declare(outputs), tensors)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def node(op_type, inputs, output, **attributes):
    return helper.make_node(op_type, inputs, [output], output, **attributes)


def constant(name, values):
    return node("Constant", [], name, value=numpy_helper.from_array(np.array(values, np.float32)))


def write_warp_graph(path, seed=0):
    stored = weights(seed)
    nodes = [
        *(node("Cast", [name], f"{name}.f", to=TensorProto.FLOAT) for name in stored),
        constant("reach", 0.05),
        constant("gain", 0.5),
        constant("scales", [1, 1, 2, 2]),
        node("Conv", ["picture", "flow.weight.f"], "flow", pads=[1] * 4),
        node("Transpose", ["flow"], "moves", perm=[0, 2, 3, 1]),
        node("Mul", ["moves", "reach"], "offsets"),
        node("Add", ["grid", "offsets"], "positions"),
        node("GridSample", ["picture", "positions"], "warped", padding_mode="border"),
        node("Conv", ["warped", "mix.weight.f", "mix.bias.f"], "mixed", pads=[1] * 4),
        node("Relu", ["mixed"], "features"),
        node("Mul", ["features", "gain"], "scaled"),
        node("DepthToSpace", ["scaled"], "shuffled", blocksize=2, mode="CRD"),
        node("Resize", ["shuffled", "", "scales"], "enlarged", mode="linear"),
        node("Sqrt", ["features"], "root"),
        node("Add", ["features", "picture"], "residual"),
        node("Add", ["root", "residual"], "total"),
    ]
    model = make_model(
        nodes,
        {"picture": ["n", 4, "h", "w"], "grid": ["n", "h", "w", 2]},
        {"enlarged": ["n", 1, "h4", "w4"], "total": ["n", 4, "h", "w"]},
        stored,
    )
    helper.set_model_props(model, {"example_shapes": json.dumps(SHAPES)})
    onnx.save(model, path)
    return path


def warp_module():
    from torch import nn
    from torch.nn import functional

    class Warp(nn.Module):
        def __init__(self):
            super().__init__()
            self.flow = nn.Conv2d(4, 2, 3, padding=1, bias=False)
            self.mix = nn.Conv2d(4, 4, 3, padding=1)

        def forward(self, picture, grid):
            grid = grid + self.flow(picture).permute(0, 2, 3, 1) * 0.05
            warped = functional.grid_sample(picture, grid, "bilinear", "border", False)
            features = self.mix(warped).relu()
            shuffled = functional.pixel_shuffle(features * 0.5, 2)
            enlarged = functional.interpolate(shuffled, scale_factor=2, mode="bilinear")
            return enlarged, features.sqrt() + features + picture

    return Warp()


def warp_inputs(batch=1, height=16, width=24, seed=0):
    rng = np.random.default_rng(seed)
    picture = rng.uniform(0, 1, (batch, 4, height, width))
    grid = rng.uniform(-1, 1, (batch, height, width, 2))
    return picture.astype(np.float32), grid.astype(np.float32)
