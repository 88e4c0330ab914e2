from dataclasses import replace

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper

from edge.ccn_yolo.detector import Detector, open_model
from edge.ccn_yolo.geometry import LEVELS_PER_UNIT
from edge.ccn_yolo.model import SHIPPED_MODEL, require_notes
from edge.ccn_yolo.own import network_input
from edge.ccn_yolo.suppression import MAX_OBJECTS, survivors
from edge.options import EdgeOptions, Sensing
from edge.rate import plan_rate
from protocol.colour import from_rgb, to_rgb
from protocol.errors import SparsecamError
from protocol.pictures import Picture, PictureFormat
from protocol.sensing.maps import to_blocks
from sparsecam import DEMO_CLIP
from tests.clips import moving_picture, read_frames
from trt_engines.eight_bit import to_eight_bit
from trt_engines.onnx_files import read_weights
from trt_engines.selection import open_runner


@pytest.fixture(scope="module")
def detect():
    with Detector(open_model(SHIPPED_MODEL), EdgeOptions().confidence) as detector:
        yield detector


@pytest.fixture(scope="module")
def street():
    return read_frames(DEMO_CLIP)[20].picture


def people(found):
    return found.boxes[[label == "person" for label in found.labels]]


def has_near(boxes, box, tolerance):
    return np.abs(boxes - box).max(1).min() < tolerance


def test_people_are_found_upright_inside_the_picture_best_first(detect, street):
    found = detect(street)
    sizes = people(found)[:, 2:] - people(found)[:, :2]
    assert len(sizes) >= 3
    assert (sizes[:, 1] > sizes[:, 0]).all()
    assert found.boxes.min() >= 0 and (found.boxes[:, 2:] <= (640, 480)).all()
    assert found.scores.tolist() == sorted(found.scores.tolist(), reverse=True)


def test_boxes_follow_the_source_whatever_its_range_colour_size_or_pixel_shape(detect, street):
    best = people(detect(street))[0]
    rgb = to_rgb(street)
    gray = Picture(replace(street.format, gray=True), street.planes[:1])
    squeezed = from_rgb(np.ascontiguousarray(rgb[:, ::2]))
    squeezed = Picture(replace(squeezed.format, pixel_aspect=(2, 1)), squeezed.planes)
    assert has_near(people(detect(from_rgb(rgb))), best, 4)
    assert has_near(people(detect(gray)), best, 8)
    assert has_near(people(detect(from_rgb(rgb.repeat(3, 0).repeat(3, 1)))) / 3, best, 6)
    assert has_near(people(detect(squeezed)) * (2, 1, 2, 1), best, 8)


@pytest.mark.parametrize("size", [(1, 1), (7, 5), (4000, 3), (640, 480)])
@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_flat_picture_of_any_shape_has_no_objects(detect, size, level):
    form = PictureFormat(*size, gray=True)
    assert len(detect(Picture(form, (np.full(size[::-1], level, np.uint8),)))) == 0


@pytest.mark.parametrize("mode", [{"rate": 0.33}, {"cr": 25}])
def test_ccn_measurements_are_the_first_layers_own_values(mode):
    model = to_eight_bit(onnx.load(SHIPPED_MODEL))
    first = next(node for node in model.graph.node if node.op_type == "Conv")
    model.graph.output.append(helper.make_empty_tensor_value_info(first.output[0]))
    picture = moving_picture(PictureFormat(96, 64, full_range=True))
    session = onnxruntime.InferenceSession(model.SerializeToString())
    (layer,) = session.run(first.output, {"picture": network_input(picture, 96, 64)})
    index = require_notes(SHIPPED_MODEL).sensing_kernel
    bias = read_weights(SHIPPED_MODEL)["backbone.compressive.bias"][index]
    values = (layer[0, index] - bias) * LEVELS_PER_UNIT

    plan = plan_rate(EdgeOptions(sensing=Sensing.ccn, **mode))
    block, count = plan.operator.block, plan.schedule.key_count
    measured = plan.operator.at(count).sense(to_blocks(picture.planes[0] - np.float32(128), block))
    # For detection the layer strides by 2, so it computes the even places only.
    places = plan.operator.positions(count)
    even = (places % 2 == 0).all(1)
    assert even.sum() > count / 8
    rows, columns = (places[even] // 2).T
    expected = to_blocks(values, block // 2)[:, rows, columns]
    np.testing.assert_allclose(measured[:, even], expected, atol=2e-3)


def test_int8_on_the_cpu_stays_near_the_exact_network(detect, street):
    tensor = detect.model.fit(street).tensor
    with open_runner(replace(detect.model.network, on_cpu=None)) as runner:
        exact = runner(tensor)[0][0]
    errors = (detect.runner(tensor)[0][0] - exact)[exact[:, 4:].max(1) > -3]
    assert 0 < errors[:, :4].std() < 0.1 and errors[:, 4:].std() < 0.25


@pytest.mark.parametrize("size", [(160, 90), (961, 541), (2561, 1439), (3840, 2160)])
def test_planes_of_any_size_are_resized_in_place_and_padded_with_grey(size):
    form, small = PictureFormat(*size, full_range=True), moving_picture(PictureFormat(208, 117))
    wide = [cv2.resize(small.planes[0], (w, h)).repeat(2, 0) for h, w in form.plane_shapes]
    tensor = network_input(Picture(form, tuple(plane[::2] for plane in wide)), 410, 231)[0]
    for channel, plane in zip(tensor * LEVELS_PER_UNIT + 128, wide, strict=True):
        method = cv2.INTER_AREA if plane.shape[1] > 410 else cv2.INTER_LINEAR
        expected = cv2.resize(plane[::2], (410, 231), interpolation=method)
        assert np.abs(channel[:231, :410] - expected).mean() < 1.2
    assert not tensor[:, 231:].any() and not tensor[:, :, 410:].any()


@pytest.mark.parametrize("count", [0, 40, 400])
def test_suppression_keeps_what_opencvs_does(count):
    rng = np.random.default_rng(count)
    rectangles = rng.uniform(20, 90, (count, 4)).astype(np.float32)
    scores, classes = rng.permutation(count) + 1.0, rng.integers(3, size=count)
    boxes = np.hstack([rectangles[:, :2], rectangles[:, :2] + rectangles[:, 2:]])
    kept = survivors(boxes, classes, np.argsort(-scores), np.array([True, False, True]))
    theirs = cv2.dnn.NMSBoxesBatched(rectangles.tolist(), scores.tolist(), classes.tolist(), 0, 0.5)
    assert kept.tolist() == [index for index in theirs if classes[index] != 1]


@pytest.mark.parametrize(("side", "fitted"), [(16, 320), (160, 320), (176, 352), (640, 416)])
def test_thumbnails_are_enlarged_less(detect, side, fitted):
    assert detect.model.placement(PictureFormat(side, side)).room == (fitted, fitted)


def test_confidence_runs_from_nothing_to_the_most_objects_that_a_frame_holds(detect, street):
    for confidence, count in ((1, 0), (0, MAX_OBJECTS)):
        with Detector(detect.model, confidence) as detector:
            assert len(detector(street)) == count


def test_classes_filters_by_any_spelling_and_refuses_what_the_model_lacks(detect, street):
    with Detector(detect.model, 0.01, classes=["Motorcycle", "car"]) as filtered:
        assert set() < set(filtered(street).labels) <= {"car", "motorbike"}
    with pytest.raises(SparsecamError, match=r"names truck, but .* knows only aeroplane, bicycle"):
        Detector(detect.model, 0.3, classes=["car", "truck"])
