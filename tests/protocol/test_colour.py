import cv2
import numpy as np
import pytest

from protocol.colour import from_rgb, to_rgb
from protocol.pictures import Picture, PictureFormat
from tests.clips import bar_error, bars_picture, colour_bars

every_range = pytest.mark.parametrize("full_range", [False, True])
every_matrix = pytest.mark.parametrize("matrix", ["bt601", "bt709"])


@every_range
@every_matrix
def test_to_rgb_follows_the_standards(full_range, matrix):
    assert bar_error(to_rgb(bars_picture(full_range=full_range, matrix=matrix))) <= 1


@every_range
@every_matrix
def test_from_rgb_follows_the_standards(full_range, matrix):
    picture = from_rgb(colour_bars(), full_range=full_range, matrix=matrix)
    expected = bars_picture(full_range=full_range, matrix=matrix)
    assert picture.format == expected.format
    for plane, expected_plane in zip(picture.planes, expected.planes, strict=True):
        np.testing.assert_allclose(plane.astype(int), expected_plane, atol=1)


def test_luma_is_opencvs_grey_by_default():
    rgb = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    luma = from_rgb(rgb).planes[0].astype(int)
    np.testing.assert_allclose(luma, cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), atol=1)


@pytest.mark.parametrize(("width", "height"), [(1, 1), (1, 4), (2, 2), (7, 5), (853, 481)])
def test_any_size_keeps_its_last_row_and_column(width, height):
    rgb = np.full((height, width, 3), (200, 40, 90), np.uint8)
    rgb[-1] += 30
    rgb[:-1, -1] += 20
    picture = from_rgb(rgb)
    assert tuple(plane.shape for plane in picture.planes) == picture.format.plane_shapes
    np.testing.assert_allclose(to_rgb(picture).astype(int), rgb, atol=2)


@pytest.mark.parametrize(("full_range", "levels"), [(True, [0, 128, 255]), (False, [16, 126, 235])])
def test_grey_spans_black_to_white(full_range, levels):
    form = PictureFormat(3, 1, gray=True, full_range=full_range)
    rgb = to_rgb(Picture(form, (np.array([levels], np.uint8),)))
    assert rgb.tolist() == [[[0] * 3, [128] * 3, [255] * 3]]
