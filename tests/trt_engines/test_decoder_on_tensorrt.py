from contextlib import closing

from cloud.decoders import open_decoder
from cloud.options import DecoderOptions
from edge.options import EdgeOptions
from sparsecam.roundtrip import Stream
from tests.streams import psnrs, walkers
from trt_engines.backend import Backend


def test_one_engine_serves_a_default_stream_whatever_changes_in_it(tensorrt):
    frames, scores = walkers(6), []
    stream = Stream(frames, EdgeOptions(), 100_000)
    for backend in (Backend.tensorrt, Backend.onnxruntime):
        with closing(open_decoder(DecoderOptions(), backend)) as decoder:
            scores.append(psnrs(frames, list(stream.restore(decoder))))
    assert abs(scores[0] - scores[1]).max() < 0.02
    assert len(tensorrt.builds) == 1
