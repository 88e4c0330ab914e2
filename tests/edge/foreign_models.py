"""Small ONNX detectors in other projects' layouts. Each finds red squares of one 32-pixel cell."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from edge.ccn_yolo.geometry import STRIDES, cells

NAMES = "{0: 'blue thing', 1: 'red thing'}"
LAYOUTS = ("yolox", "yolox-decoded", "v5", "v8", "v8-segment", "final")


class Graph:
    def __init__(self):
        self.nodes, self.constants = [], []

    def constant(self, values, dtype=np.float32):
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def add(self, kind, *inputs, **attributes):
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        self.nodes.append(helper.make_node(kind, names, [f"n{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def shaped(self, value, *shape):
        return self.add("Reshape", value, self.constant(shape, np.int64))


def _redness(graph, yolox):
    """(1, cells, 1): 0.9 for a red cell of the coarsest level, if the input is scaled rightly."""
    weights = np.array([-1, -1, 1]) / 255 if yolox else np.array([1, -1, -1])
    red = graph.add("Conv", "images", 0.9 * weights.reshape(1, 3, 1, 1))
    levels = []
    for stride in STRIDES:
        mean = graph.add("AveragePool", red, kernel_shape=[stride] * 2, strides=[stride] * 2)
        levels.append(graph.shaped(graph.add("Mul", mean, float(stride == 32)), 1, -1, 1))
    return graph.add("Relu", graph.add("Concat", *levels, axis=1))


def write_model(path, layout, height=128, width=160, classes=2, metadata=None):
    graph, grid = Graph(), cells(height, width)[None]
    score = _redness(graph, layout.startswith("yolox"))
    boxes = grid[..., [0, 1, 2, 2]]
    one_hot = np.broadcast_to(np.eye(classes)[1], (*grid.shape[:2], classes))
    if layout == "yolox":
        boxes = np.broadcast_to([0.5, 0.5, 0, 0], boxes.shape)
    if layout.startswith(("yolox", "v5")):
        output = graph.add("Concat", boxes, score, one_hot, axis=2)
        output = graph.add("Concat", *[output] * (3 if layout == "v5" else 1), axis=1)
    elif layout == "final":
        corners = np.concatenate([grid[..., :2] + side * grid[..., 2:] for side in (-0.5, 0.5)], 2)
        rows = graph.add("Concat", corners, score, one_hot[..., 1:2], axis=2)
        output = graph.add("Gather", rows, graph.constant(np.arange(-20, 0), np.int64), axis=1)
    else:
        masks = [np.full((*grid.shape[:2], 32), 5)] if layout == "v8-segment" else []
        rows = graph.add("Concat", boxes, graph.add("Mul", score, one_hot), *masks, axis=2)
        output = graph.add("Transpose", rows, perm=[0, 2, 1])
    picture = helper.make_tensor_value_info("images", TensorProto.FLOAT, (1, 3, height, width))
    result = helper.make_tensor_value_info(output, TensorProto.FLOAT, (None,) * 3)
    model = helper.make_model(
        helper.make_graph(graph.nodes, layout, [picture], [result], graph.constants),
        opset_imports=[helper.make_opsetid("", 17)],
        ir_version=8,
    )
    named = {} if layout.startswith("yolox") else {"names": NAMES}
    helper.set_model_props(model, named if metadata is None else metadata)
    onnx.save(model, path)
    return path
