"""The front as a network: from a picture's planes to the detector's cells and the measurements."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, compose, helper

from edge.ccn_yolo.fitting import Placement, part_to_halve
from edge.ccn_yolo.own import CcnModel, input_scale
from protocol.pictures import PictureFormat
from trt_engines.graph_builder import GraphBuilder, ints
from trt_engines.runner import Network

if TYPE_CHECKING:
    from torch import nn


def _padding(shape: Sequence[int], room: Sequence[int]) -> NDArray[np.int64]:
    return ints(0, 0, 0, 0, 0, 0, room[0] - shape[0], room[1] - shape[1])


def _resize(graph: GraphBuilder, plane: str, height: int, width: int) -> str:
    return graph.add("Resize", plane, "", "", ints(1, 1, height, width), mode="linear")


def _fit(graph: GraphBuilder, planes: list[str], form: PictureFormat, place: Placement) -> str:
    channels = []
    for index, (plane, shape) in enumerate(zip(planes, form.plane_shapes, strict=True)):
        if index == 0 and (part := part_to_halve(shape, place.width, place.height)):
            rows, columns = (range(side)[each] for side, each in zip(shape, part, strict=True))
            starts, ends, steps = np.array([(r.start, r.stop, r.step) for r in (rows, columns)]).T
            plane = graph.add("Slice", plane, starts, ends, ints(2, 3), steps)
            plane = _resize(graph, plane, len(rows) // 2, len(columns) // 2)
        plane = _resize(graph, plane, place.height, place.width)
        gain, offset = map(np.float32, input_scale(form.full_range, chroma=index > 0))
        plane = graph.add("Add", graph.add("Mul", plane, gain), offset)
        channels.append(graph.add("Pad", plane, _padding((place.height, place.width), place.room)))
    grey = [np.zeros((1, 2, *place.room), np.float32)] if form.gray else []
    return graph.add("Concat", *channels, *grey, axis=1)


def _sense(graph: GraphBuilder, planes: list[str], form: PictureFormat, matrix: NDArray) -> str:
    block, blocks = round(matrix.shape[1] ** 0.5), []
    for plane, shape in zip(planes, form.plane_shapes, strict=True):
        room = [side + -side % block for side in shape]
        plane = graph.add("Pad", plane, _padding(shape, room), mode="edge")
        strips = graph.add("Reshape", plane, ints(-1, block, room[1] // block, block))
        squares = graph.add("Transpose", strips, perm=[0, 2, 1, 3])
        blocks.append(graph.add("Reshape", squares, ints(-1, block**2)))
    centred = graph.add("Add", graph.add("Concat", *blocks, axis=0), np.float32(-128))
    # Not a Conv, which would run in FP16 and round measurements by more than the quantiser does.
    return graph.add("MatMul", centred, matrix.T)


def front_network(form: PictureFormat, model: CcnModel | None, matrix: NDArray | None) -> Network:
    """Takes each plane as (1, 1, H, W) bytes. Gives the `model`'s output, if there is one, and
    then (blocks, count) measurements, if there is a `matrix` of (count, pixels in a block)."""
    graph, declare = GraphBuilder("front"), helper.make_tensor_value_info
    inputs = [
        declare(name, TensorProto.UINT8, (1, 1, *shape))
        for name, shape in zip("yuv", form.plane_shapes, strict=False)
    ]
    planes = [graph.add("Cast", value.name, to=TensorProto.FLOAT) for value in inputs]
    outputs = []
    if model:
        place = model.placement(form)
        fitted = _fit(graph, planes, form, place)
        outputs.append(declare(fitted, TensorProto.FLOAT, (1, 3, *place.room)))
    if matrix is not None:
        measured = _sense(graph, planes, form, matrix)
        outputs.append(declare(measured, TensorProto.FLOAT, ("blocks", len(matrix))))
    whole = front = graph.model(inputs, outputs)
    if model:
        body = compose.add_prefix(model.network.read(), "body.")  # as TorchGraph names weights
        body.ir_version = front.ir_version
        whole = compose.merge_models(front, body, [(fitted, body.graph.input[0].name)])
        whole.graph.output.reverse()
        del whole.opset_import[1:]  # each part's is listed, and they are the same

    def module() -> nn.Module:
        from trt_engines.torch_graph import TorchGraph

        return TorchGraph(front, model.module() if model else None)

    name = f"{model.network.path.stem if model else 'sensing'}-{form.width}x{form.height}"
    return Network(Path(name), module, whole)
