import cv2
import numpy as np
import pytest

from edge.ccn_yolo.detector import open_model
from protocol.detections import Detections
from sparsecam.accuracy import coco_precision, score_detector, voc_precision
from sparsecam.datasets import Example, Truth, read_dataset
from tests.marker_detector import write_marker_detector
from trt_engines.backend import Backend

A, B, C, NOWHERE = (0, 0, 0.2, 0.2), (0.3, 0.3, 0.6, 0.6), (0.7, 0.7, 1, 1), (0, 0.8, 0.1, 0.9)


@pytest.mark.parametrize(
    ("boxes", "expected"),
    [
        ([A, B], 1),
        ([C, A, B], 1),  # the difficult one counts neither way
        ([A], 6 / 11),
        ([A, A, B], (6 + 5 * 2 / 3) / 11),  # a second box on one object is false
        ([NOWHERE, A, B], 2 / 3),
        ([], 0),
    ],
)
def test_average_precision_follows_the_voc_rules(boxes, expected):
    example = Example(None, (Truth("car", A), Truth("car", B), Truth("car", C, difficult=True)))
    scores = np.linspace(0.9, 0.5, len(boxes), dtype=np.float32)
    found = Detections(np.float32(boxes).reshape(-1, 4), scores, ("car",) * len(boxes))
    assert voc_precision("car", [example], [found]) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(5))
def test_cocos_own_code_agrees_when_set_to_the_voc_rules(seed):
    """The two differ only where objects overlap, so these do not."""
    rng = np.random.default_rng(seed)
    examples, found = [], []
    for _ in range(40):
        boxes = np.float32([A, B, C])[rng.random(3) < 0.6]
        examples.append(Example(None, tuple(Truth("car", box) for box in boxes.tolist())))
        guesses = np.float32([A, B, C, NOWHERE])[rng.integers(4, size=5)]
        guesses += rng.uniform(-0.04, 0.04, (5, 4))
        found.append(Detections(guesses, -np.sort(-rng.random(5, np.float32)), ("car",) * 5))
    theirs = coco_precision(examples, found, iouThrs=[0.5], recThrs=np.arange(11) / 10)
    assert 0.1 < theirs < 0.9
    assert voc_precision("car", examples, found) == pytest.approx(theirs)


def test_coco_precision_counts_how_tightly_a_box_fits():
    example = Example(None, (Truth("car", (0, 0, 1, 1)),))
    found = Detections(np.float32([(0, 0, 1, 0.77)]), np.float32([0.9]), ("car",))
    assert coco_precision([example], [found]) == pytest.approx(0.6)  # IoU 0.5 to 0.75, of ten


def test_a_class_is_scored_only_where_it_was_looked_for_and_under_one_spelling(tmp_path):
    bgr = np.zeros((100, 100, 3), np.uint8)
    bgr[30:60, 30:60] = 255
    model = open_model(write_marker_detector(tmp_path / "marker.onnx"))
    examples = []
    for name, line in (
        ("car", "0 .1 .1 .2 .2"),
        ("marker", "0 .45 .45 .3 .3"),
        ("Marker", "0 .45 .45 .3 .3"),
    ):
        folder = tmp_path / str(len(examples))
        folder.mkdir()
        cv2.imwrite(str(folder / "a.png"), bgr)
        (folder / "a.txt").write_text(line)
        (folder / "classes.txt").write_text(name)
        examples += read_dataset(folder).train
    scores = score_detector(model, examples, Backend.onnxruntime).voc_by_class
    assert scores == {"car": 0, "marker": 100}
