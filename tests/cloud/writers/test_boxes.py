import cv2
import numpy as np
import pytest

from cloud.writers import draw_boxes
from protocol.colour import to_rgb
from protocol.detections import Detections
from protocol.pictures import Picture, PictureFormat
from tests.clips import same_planes


def flat(width=640, height=480, level=100, **format_fields):
    """Read-only, so that drawing on the original would fail."""
    form = PictureFormat(width, height, **format_fields)
    values = zip([level, 128, 128], form.plane_shapes, strict=False)
    return Picture(form, tuple(np.broadcast_to(np.uint8(v), shape) for v, shape in values))


def one(box, label="person"):
    return Detections(np.array([box], np.float32), np.array([0.87], np.float32), (label,))


@pytest.mark.parametrize(("width", "height"), [(160, 120), (853, 481), (3840, 2160)])
def test_the_box_is_in_place_under_a_caption_of_legible_size(width, height):
    left, top, right, bottom = width // 4, height // 2, width // 2, height - 9
    luma = draw_boxes(flat(width, height), one([left, top, right, bottom])).planes[0]
    drawn = (luma != 100).astype(np.uint8)
    assert cv2.boundingRect(drawn[top:]) == (left, 0, right - left, bottom - top)
    assert not drawn[(top + bottom) // 2, (left + right) // 2]
    *_, text_height = cv2.boundingRect((luma[:top] < 80).astype(np.uint8))
    assert max(7, height / 60) <= text_height <= height / 8


def test_a_label_has_its_own_colour_in_every_format():
    def colour(label, **format_fields):
        drawn = draw_boxes(flat(1920, 1080, **format_fields), one([100, 100, 400, 400], label))
        return to_rgb(drawn)[250, 101].astype(int)

    person = colour("person")
    np.testing.assert_allclose(person, (90, 255, 110), atol=2)
    np.testing.assert_allclose(colour("person", full_range=True, matrix="bt709"), person, atol=2)
    assert np.abs(colour("car") - person).max() > 100


@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_box_shows_on_any_grey(level):
    drawn = draw_boxes(flat(level=level, gray=True, full_range=True), one([99, 99, 300, 300]))
    assert np.abs(drawn.planes[0][200].astype(int) - level).max() >= 127


@pytest.mark.parametrize("box", [[-50, -50, 90, 90], [620, 0, 9000, 90], [0, 0, np.inf, np.inf]])
def test_a_caption_at_the_edge_stays_whole(box):
    def ink(box):
        luma = draw_boxes(flat(), one(box)).planes[0]
        return np.count_nonzero((luma > 16) & (luma < 100))

    assert ink(box) == ink([200, 200, 300, 300]) > 0


@pytest.mark.parametrize("detections", [Detections(), one([700, 9, 800, 90]), one([np.nan] * 4)])
def test_nothing_in_view_draws_nothing(detections):
    assert same_planes(draw_boxes(flat(), detections), flat())


def test_a_picture_smaller_than_its_caption_is_drawn_on():
    drawn = draw_boxes(flat(7, 5), one([1, 1, 6, 4], "piéton"))
    assert tuple(plane.shape for plane in drawn.planes) == drawn.format.plane_shapes
    assert not same_planes(drawn, flat(7, 5))
