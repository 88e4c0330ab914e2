"""Writes the graphs of `benchmarks.paper`. Run it after a change to the paper's network."""

import onnx

from benchmarks.paper import GRAPHS
from cloud.csvideonet.paper.network import PaperNet
from cloud.csvideonet.paper.track import PAPER_PARTS
from training.decoder.paper import _export

if __name__ == "__main__":
    _export(PaperNet(), GRAPHS, list(PAPER_PARTS))
    for path in GRAPHS.glob("*.onnx"):
        model = onnx.load(path)
        for tensor in model.graph.initializer:
            tensor.ClearField("raw_data")
        onnx.save(model, path)
