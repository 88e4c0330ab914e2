"""A detector file that boxes the white pixels of its input, so tests know where boxes belong."""

import onnx
import onnx.parser

SIDE = 640

_GRAPH = f"""
<ir_version: 8, opset_import: ["" : 17], metadata_props: ["names": "['marker']"]>
marker (float[1, 3, {SIDE}, {SIDE}] image) => (float[1, 5, 6] objects) {{
    level = Constant<value = float {{0.7}}>()
    one = Constant<value = int64 {{1}}>()
    score_and_class = Constant<value = float[1, 2] {{0.9, 0}}>()
    nothing = Constant<value = float[4, 6] {{{", ".join("0" * 24)}}}>()
    front = Constant<value = int64[1] {{0}}>()
    darkest = ReduceMin<axes = [1], keepdims = 0>(image)
    is_white = Greater(darkest, level)
    white = Cast<to = 1>(is_white)
    columns = ReduceMax<axes = [1], keepdims = 0>(white)
    rows = ReduceMax<axes = [2], keepdims = 0>(white)
    left = ArgMax<axis = 1>(columns)
    top = ArgMax<axis = 1>(rows)
    last_column = ArgMax<axis = 1, select_last_index = 1>(columns)
    last_row = ArgMax<axis = 1, select_last_index = 1>(rows)
    right = Add(last_column, one)
    bottom = Add(last_row, one)
    whole = Concat<axis = 1>(left, top, right, bottom)
    corners = Cast<to = 1>(whole)
    found = Concat<axis = 1>(corners, score_and_class)
    table = Concat<axis = 0>(found, nothing)
    objects = Unsqueeze(table, front)
}}
"""


def write_marker_detector(path):
    onnx.save(onnx.parser.parse_model(_GRAPH), path)
    return path
