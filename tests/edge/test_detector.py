from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper

from edge.ccn_yolo.detector import Detector, open_model
from edge.ccn_yolo.geometry import LEVELS_PER_UNIT
from edge.ccn_yolo.model import SHIPPED_MODEL, network_input, read_notes
from edge.options import EdgeOptions, Sensing
from edge.rate import plan_rate
from protocol.colour import from_rgb, to_rgb
from protocol.errors import SparsecamError
from protocol.pictures import Picture, PictureFormat
from protocol.sensing.maps import to_blocks
from sparsecam import DEMO_CLIP
from tests.clips import moving_picture, read_frames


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
    model = onnx.load(SHIPPED_MODEL)
    first = next(node for node in model.graph.node if node.op_type == "Conv")
    model.graph.output.append(helper.make_empty_tensor_value_info(first.output[0]))
    picture = moving_picture(PictureFormat(96, 64, full_range=True))
    session = onnxruntime.InferenceSession(model.SerializeToString())
    (layer,) = session.run(first.output, {"picture": network_input(picture, 96, 64)})
    index = read_notes(SHIPPED_MODEL).sensing_kernel
    biases = next(t for t in model.graph.initializer if t.name == "backbone.compressive.bias")
    values = (layer[0, index] - onnx.numpy_helper.to_array(biases)[index]) * LEVELS_PER_UNIT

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


def test_classes_filters_by_any_spelling_and_refuses_what_the_model_lacks(detect, street):
    with Detector(detect.model, 0.01, classes=["Motorcycle", "car"]) as filtered:
        assert set() < set(filtered(street).labels) <= {"car", "motorbike"}
    with pytest.raises(SparsecamError, match=r"names truck, but .* knows only aeroplane, bicycle"):
        Detector(detect.model, 0.3, classes=["car", "truck"])
