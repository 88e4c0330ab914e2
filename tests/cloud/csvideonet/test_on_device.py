"""The torch back end's own path: on torch's CPU device, and on CUDA where there is one."""

import gc
import weakref
from contextlib import closing

import numpy as np
import pytest

from cloud.decoders import open_decoder
from cloud.options import DecoderOptions
from edge.options import EdgeOptions, Sensing
from protocol.pictures import Frame, Picture, PictureFormat
from sparsecam.roundtrip import Stream
from tests.clips import moving_frames
from tests.streams import psnrs, walkers
from trt_engines import selection
from trt_engines.backend import Backend
from trt_engines.errors import EngineError
from trt_engines.torch_runner import TorchRunner

torch = pytest.importorskip("torch")

from cloud.csvideonet.network import Refiner  # noqa: E402
from trt_engines.torch_device import Copier  # noqa: E402

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def put_torch_on(monkeypatch, device="cpu", half=False):
    def no_tensorrt(*_):
        raise EngineError("it is switched off")

    monkeypatch.setattr(selection, "TensorRtRunner", no_tensorrt)
    monkeypatch.setattr(selection, "TorchRunner", lambda net: TorchRunner(net, device, half))


def restored(streams, backend, best=False):
    with closing(open_decoder(DecoderOptions(best=best), backend)) as decoder:
        together = list(zip(*(stream.restore(decoder) for stream in streams), strict=True))
        return list(zip(*together, strict=True))


def assert_close(pictures, expected, levels):
    for one, other in zip(pictures, expected, strict=True):
        for plane, wanted in zip(one.planes, other.planes, strict=True):
            assert np.abs(plane.astype(int) - wanted).mean() <= levels


@pytest.mark.parametrize(
    ("device", "half", "best"),
    [
        ("cpu", False, False),
        ("cpu", False, True),
        pytest.param("cpu", True, False, marks=pytest.mark.soak),
        pytest.param("cuda", True, False, marks=needs_cuda),
        pytest.param("cuda", True, True, marks=needs_cuda),
    ],
)
def test_cameras_on_the_device_get_the_pictures_of_onnx_runtime(monkeypatch, device, half, best):
    count = 3 if best else 12
    scenes = walkers(count, 72, 40, gray=not best), moving_frames(count, 72, 40)
    cases = [(scenes[0], {}), (scenes[1], {}), (scenes[0], {"cr": 25})]
    cases += [] if best else [(scenes[0], {"sensing": Sensing.ccn})]
    streams = [Stream(frames, EdgeOptions(**mode), 100_000) for frames, mode in cases]
    expected = restored(streams, Backend.onnxruntime, best)
    put_torch_on(monkeypatch, device, half)
    monkeypatch.setattr(TorchRunner, "compute", None)  # nothing may go by way of NumPy
    for (frames, mode), pictures, wanted in zip(
        cases, restored(streams, Backend.torch, best), expected, strict=True
    ):
        assert psnrs(frames, pictures).mean() == pytest.approx(
            psnrs(frames, wanted).mean(), abs=0.1
        )
        if "sensing" not in mode:  # for which the CPU sees only the regions that changed
            assert_close(pictures, wanted, 0.2 if half else 0.01)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
@pytest.mark.parametrize("quality", [50, 80, 100])
def test_half_precision_is_not_refused_for_its_rounding_at_hard_edges(monkeypatch, device, quality):
    squares = ((np.indices((64, 64)) // 20).sum(0) % 2 * 255).astype(np.uint8)
    frame = Frame(Picture(PictureFormat(64, 64, gray=True), (squares,)), 0)
    streams = [Stream([frame], EdgeOptions(quality=quality), 100_000)]
    expected = restored(streams, Backend.onnxruntime)
    put_torch_on(monkeypatch, device, half=True)
    assert_close(restored(streams, Backend.torch)[0], expected[0], 0.05)


def test_a_decoder_uploads_an_operator_once_and_leaves_nothing_on_the_device(monkeypatch):
    stream = Stream(walkers(3, 64, 32, gray=True), EdgeOptions(cr=25), 100_000)
    matrices, uploads, upload = stream.operator.at(37), [], Copier.upload

    def noted(self, array):
        tensor = upload(self, array)
        uploads.append((array is matrices.basis, weakref.ref(tensor)))
        return tensor

    put_torch_on(monkeypatch)
    monkeypatch.setattr(Copier, "upload", noted)
    restored([stream], Backend.torch)
    gc.collect()
    assert sum(is_basis for is_basis, _ in uploads) == 1
    assert all(tensor() is None for _, tensor in uploads)


@pytest.mark.parametrize("fault", ["wrong numbers", "out of memory"])
def test_auto_goes_on_without_a_faulty_device_and_a_named_back_end_stops(monkeypatch, fault):
    streams = [Stream(moving_frames(4, 64, 64), EdgeOptions(), 100_000)]
    expected, forward, calls = restored(streams, Backend.onnxruntime), Refiner.forward, []

    def faulty(self, *inputs):
        calls.append(self)
        if fault == "out of memory" and len(calls) > 2:
            raise torch.OutOfMemoryError(fault)
        return forward(self, *inputs) + (fault == "wrong numbers")

    put_torch_on(monkeypatch)
    monkeypatch.setattr(Refiner, "forward", faulty)
    assert_close(restored(streams, Backend.auto)[0], expected[0], 0.01)
    with pytest.raises(EngineError, match=r"differs from ONNX Runtime|out of memory"):
        restored(streams, Backend.torch)
