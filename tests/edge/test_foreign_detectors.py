import json

import cv2
import numpy as np
import pytest

from edge.ccn_yolo.detector import Detector, open_model
from edge.ccn_yolo.labels import COCO_LABELS, VOC_LABELS, meaning
from edge.ccn_yolo.model import SHIPPED_MODEL, read_sensing_kernel
from protocol.colour import from_rgb
from protocol.errors import SparsecamError
from tests.edge.foreign_models import LAYOUTS, NAMES, write_model
from tests.processes import sparsecam

SQUARE = [128, 64, 192, 128]


def scene():
    """Half this size, it leaves 64 of the models' 128 rows to padding."""
    rgb = np.zeros((128, 320, 3), np.uint8)
    rgb[64:, 128:192, 0] = rgb[:64, :64, 2] = 255
    return rgb


@pytest.fixture
def names(tmp_path):
    path = tmp_path / "names.txt"
    path.write_bytes("\ufeffblue thing \r\nred thing\r\n\r\n".encode())
    return path


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("full_range", [True, False])
def test_each_layout_gets_its_own_colours_and_padding(tmp_path, names, layout, full_range):
    path = write_model(tmp_path / "model.onnx", layout)
    with Detector(open_model(path, names if "yolox" in layout else None), 0.3) as detect:
        found = detect(from_rgb(scene(), full_range=full_range, matrix="bt709"))
    assert found.labels == ("red thing",)
    np.testing.assert_allclose(found.boxes[0], SQUARE, atol=0.01)
    assert found.scores[0] == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize("known", [COCO_LABELS, VOC_LABELS], ids=len)
def test_a_file_without_names_gets_the_usual_ones_for_its_count(tmp_path, known):
    assert open_model(write_model(tmp_path / "m.onnx", "yolox", classes=len(known))).labels == known


def test_every_voc_class_has_a_twin_in_coco():
    assert set(VOC_LABELS) < set(map(meaning, COCO_LABELS))


def test_missing_or_miscounted_names_are_asked_for(tmp_path, names):
    path = write_model(tmp_path / "model.onnx", "yolox", classes=3)
    for given, count in ((None, 0), (names, 2)):
        with pytest.raises(SparsecamError, match=f"3 classes, but {count} names.*--class-names"):
            open_model(path, given)


@pytest.mark.parametrize(
    ("layout", "metadata", "message"),
    [
        ("final", {}, r"takes \[\(1, 3, 128, 160\)\] and gives \[\(1, 20, 6\)\]"),
        ("v8", {"names": NAMES, "task": "obb"}, r"gives \[\(1, 6, 420\)\].*upright boxes"),
        ("v8", {"names": "__import__('os')"}, "'names' entry"),
        ("v8", {"names": str(list("abc"))}, "names 3 classes, but gives 2"),
    ],
)
def test_an_unknown_layout_is_refused_with_its_shapes(tmp_path, layout, metadata, message):
    with pytest.raises(SparsecamError, match=message):
        open_model(write_model(tmp_path / "model.onnx", layout, metadata=metadata))


def test_ccn_sensing_beside_it_uses_the_shipped_kernel(tmp_path):
    kernel = read_sensing_kernel(write_model(tmp_path / "model.onnx", "v8"))
    np.testing.assert_array_equal(kernel, read_sensing_kernel(SHIPPED_MODEL))


def test_its_names_and_boxes_reach_the_export(tmp_path):
    cv2.imwrite(str(tmp_path / "scene.png"), scene()[..., ::-1])
    model, store = write_model(tmp_path / "model.onnx", "v8"), tmp_path / "store"
    options = ("--detector", model, "--classes", "Red Thing", "--decoder", "none")
    sparsecam("run", tmp_path / "scene.png", "--store", store, *options)
    sparsecam("export", "--store", store, "--detections", tmp_path / "found.jsonl")
    (found,) = json.loads((tmp_path / "found.jsonl").read_text())["objects"]
    assert (found["label"], found["box"]) == ("red thing", SQUARE)
