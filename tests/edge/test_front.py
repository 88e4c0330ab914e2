"""The GPU's front against the CPU's numbers: on ONNX Runtime, torch's CPU device and stand-ins."""

from dataclasses import replace

import numpy as np
import pytest

from edge.analysis import Analysis
from edge.ccn_yolo.detector import Detector
from edge.ccn_yolo.model import SHIPPED_MODEL, require_notes
from edge.ccn_yolo.own import CcnModel
from edge.encoder import Encoder
from edge.front.device import DeviceFront
from edge.front.graph import front_network
from edge.options import EdgeOptions, Sensing
from edge.rate import plan_rate
from protocol.chunks import ChunkDecoder
from protocol.pictures import PictureFormat
from protocol.sensing.maps import to_blocks
from sparsecam import DEMO_CLIP
from tests.clips import moving_frames, moving_picture, read_frames
from tests.marker_detector import write_marker_detector
from tests.trt_engines.conftest import fresh_machine, gpu, install_tensorrt, tensorrt  # noqa: F401
from trt_engines.backend import Backend
from trt_engines.errors import EngineError
from trt_engines.half_precision import to_half_precision
from trt_engines.onnxruntime_runner import OnnxRuntimeRunner
from trt_engines.profiles import Profile
from trt_engines.runner import Network
from trt_engines.tensorrt_api import build_plan
from trt_engines.torch_runner import TorchRunner

# ruff: noqa: F811

FORMATS = [
    PictureFormat(50, 37),
    PictureFormat(451, 301, full_range=True),
    PictureFormat(130, 200, gray=True, pixel_aspect=(2, 1)),
]
OPERATOR = plan_rate(EdgeOptions()).operator


@pytest.fixture(scope="module")
def model():
    """The shipped detector on small inputs, in FP32 on the CPU too."""
    model = CcnModel(Network(SHIPPED_MODEL), replace(require_notes(SHIPPED_MODEL), long_side=96))
    model.network = replace(model.network, on_cpu=None)
    return model


def sensed(picture, operator, count):
    block = operator.block
    padded = (np.pad(p, [(0, -side % block) for side in p.shape], "edge") for p in picture.planes)
    blocks = np.concatenate([to_blocks(plane - np.float32(128), block) for plane in padded])
    return operator.at(count).sense(blocks)


@pytest.mark.parametrize("form", FORMATS, ids=str)
def test_the_graph_gives_the_cpus_cells_and_measurements(model, form):
    picture = moving_picture(form)
    planes = [plane[None, None] for plane in picture.planes]
    network = front_network(form, model, OPERATOR.matrix(40))
    cells, measured = OnnxRuntimeRunner(network)(*planes)
    np.testing.assert_allclose(measured, sensed(picture, OPERATOR, 40), atol=0.01)
    (expected,) = OnnxRuntimeRunner(model.network)(model.fit(picture).tensor)
    assert np.abs(cells - expected).mean() < 0.05  # the CPU rounds to bytes as it resizes

    pytest.importorskip("torch")
    for actual, wanted in zip(TorchRunner(network, "cpu")(*planes), (cells, measured), strict=True):
        np.testing.assert_allclose(actual, wanted, atol=0.01)


def test_torch_senses_in_full_precision_under_autocast():
    torch = pytest.importorskip("torch")
    picture = moving_picture(FORMATS[0])
    module = front_network(picture.format, None, OPERATOR.matrix(9)).module()
    with torch.autocast("cpu", torch.float16):
        (measured,) = module(*(torch.from_numpy(plane[None, None]) for plane in picture.planes))
    np.testing.assert_allclose(measured, sensed(picture, OPERATOR, 9), atol=0.01)


@pytest.mark.parametrize(
    ("form", "detects"), [(PictureFormat(1921, 1081), True), (FORMATS[2], False)]
)
def test_the_graph_compiles_under_tensorrt_rtx(model, form, detects):
    trt = pytest.importorskip("tensorrt_rtx_bindings")
    network = front_network(form, model if detects else None, OPERATOR.matrix(204))
    assert [(opset.domain, opset.version) for opset in network.graph.opset_import] == [("", 17)]
    shapes, graph = tuple(network.signature.inputs.values()), to_half_precision(network.graph)
    profile = Profile(shapes, shapes, shapes)
    assert build_plan(trt, graph.SerializeToString(), network.signature.inputs, profile, 1024)


def stream(frames, options, backend):
    """What the cloud would decode, and whether the GPU measured, for each frame."""
    plan = plan_rate(options)
    analysis = Analysis(options, plan, backend)
    hello = plan.hello("camera", 100_000, analysis.labels)
    encoder, chunks, on_gpu = Encoder(hello, plan), [], []
    for frame, detections, measured in analysis(frames):
        chunks += encoder.add(frame, detections, measured=measured)
        on_gpu.append(measured is not None)
    decoder = ChunkDecoder(hello, plan.operator)
    decoded = [f for chunk in chunks + encoder.chunks.flush() for f in decoder.decode(chunk)]
    return decoded, on_gpu


@pytest.mark.parametrize(
    ("mode", "senses"),
    [
        ({"cr": 25}, True),
        ({"cr": 25, "sensing": Sensing.ccn}, True),
        ({"rate": 0.33}, True),
        ({"sensing": Sensing.ccn}, True),
        ({"cr": 25, "noise_snr": 30}, False),
        ({}, False),
    ],
    ids=str,
)
def test_a_stream_is_the_same_whoever_senses_and_other_sizes_stay_on_the_cpu(
    tensorrt, mode, senses
):
    frames = moving_frames(16, 50, 37)
    frames[2] = replace(frames[2], picture=moving_picture(PictureFormat(32, 32)))
    options = EdgeOptions(detector="none", **mode)
    (ours, on_gpu), (theirs, _) = (
        stream(frames, options, Backend(b)) for b in ("auto", "onnxruntime")
    )
    assert on_gpu == [senses and index != 2 for index in range(16)]
    assert len(tensorrt.builds) == senses
    for one, other in zip(ours, theirs, strict=True):
        for plane, expected in zip(one.planes, other.planes, strict=True):
            steps_apart = np.abs(plane.values - expected.values) / expected.steps[:, None]
            assert steps_apart.sum() <= 0.2 * steps_apart.size  # a few round the other way


def test_one_upload_serves_detection_and_sensing_and_skipped_frames_only_sense(tensorrt, gpu):
    frames, options = read_frames(DEMO_CLIP)[20:22], EdgeOptions(cr=25, detect_every=2)
    plan = plan_rate(options)
    analysis = Analysis(options, plan, Backend.auto)
    first, second = analysis(frames)
    assert (analysis.detector_backend, len(tensorrt.builds)) == ("tensorrt", 2)
    uploads = sum(pinned.nbytes for pinned in gpu.pinned if pinned.dtype == np.uint8)
    assert uploads == 2 * frames[0].picture.format.samples and not gpu.memory
    assert second.detections.held
    for each in (first, second):
        expected = sensed(each.frame.picture, plan.operator, 204)
        np.testing.assert_allclose(each.measured.key, expected, atol=0.01)
    (on_cpu,) = Analysis(options, plan, Backend.onnxruntime)(frames[:1])
    assert np.abs(first.detections.boxes - on_cpu.detections.boxes[0]).max(1).min() < 4


def test_beside_a_users_detector_the_gpu_still_senses(tensorrt, tmp_path):
    options = EdgeOptions(cr=25, detector=str(write_marker_detector(tmp_path / "marker.onnx")))
    decoded, on_gpu = stream(moving_frames(1), options, Backend.auto)
    assert on_gpu == [True] and decoded[0].notes.detections.labels == ("marker",)


def test_auto_goes_on_without_the_gpu_but_a_named_back_end_stops(tensorrt, model, caplog):
    picture, plan = moving_picture(FORMATS[0]), plan_rate(EdgeOptions(cr=25))
    named = DeviceFront(Backend.tensorrt, plan)
    with Detector(model, 0.3, plan=plan) as detector:
        assert detector.front(picture).measured and named(picture).measured
        tensorrt.failing = "execute_async_v3"
        assert detector.front(picture).measured is None
        assert detector.detect_and_sense(picture)[1] is None
        assert detector.backend == Backend.onnxruntime
    assert "sensing on the CPU" in caplog.text
    with pytest.raises(EngineError, match="did not start"):
        named(picture)
    named.close()
