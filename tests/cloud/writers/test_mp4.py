from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from cloud.writers import Mp4Writer
from protocol.colour import from_rgb, to_rgb
from protocol.pictures import Frame, PictureFormat
from tests.clips import (
    MATRIX_TAGS,
    RANGE_TAGS,
    bar_error,
    bars_picture,
    moving_frames,
    moving_pictures,
    read_frames,
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "gate: 100%d é.mp4"


def write(path, frames, interval_us=100_000):
    with Mp4Writer(path, interval_us) as writer:
        for frame in frames:
            writer.write(frame)
    return read_frames(path)


def test_the_file_suits_browsers_and_stays_close_to_its_input(path):
    frames = moving_frames(10, 160, 120)
    for stored, frame in zip(write(path, frames), frames, strict=True):
        assert cv2.PSNR(stored.picture.planes[0], frame.picture.planes[0]) > 40
    content = path.read_bytes()
    assert content.index(b"moov") < content.index(b"mdat")
    with av.open(str(path)) as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")


@pytest.mark.parametrize(
    ("times_us", "interval_us", "duration_s"),
    [
        pytest.param([0], 100_000, 0.1, id="one frame"),
        pytest.param(range(7_000_000, 8_000_000, 100_000), 100_000, 1, id="late start"),
        pytest.param(
            [*range(0, 1_999_000, 33_333), *range(2_000_000, 6_000_000, 200_000)],
            33_333,
            6,
            id="varying rate",
        ),
        pytest.param([0, 100_000, 3600_000_000], 100_000, 3600.1, id="long pause"),
        pytest.param([0, 1, 2, 3], 1, 0, id="closer than a tick"),
    ],
)
def test_frames_keep_their_times(path, times_us, interval_us, duration_s):
    (picture,) = moving_pictures(1)
    write(path, [Frame(picture, time_us) for time_us in times_us], interval_us)
    with av.open(str(path)) as container:
        times_s = [frame.time for frame in container.decode(video=0)]
        assert container.duration / 1e6 == pytest.approx(duration_s, abs=0.001)
    assert times_s == pytest.approx([(t - times_us[0]) / 1e6 for t in times_us], abs=0.0001)


@pytest.mark.parametrize("full_range", [False, True])
@pytest.mark.parametrize("matrix", ["bt601", "bt709"])
def test_colours_and_their_tags_match(path, matrix, full_range):
    (stored,) = write(path, [Frame(bars_picture(full_range=full_range, matrix=matrix), 0)])
    assert bar_error(to_rgb(stored.picture)) <= 3
    with av.open(str(path)) as container:
        codec = container.streams.video[0].codec_context
        assert codec.colorspace == MATRIX_TAGS[matrix]
        assert codec.color_range == RANGE_TAGS[full_range]


@pytest.mark.parametrize(("width", "height"), [(853, 481), (100, 100), (7, 5), (1, 1)])
def test_odd_sides_repeat_their_last_pixel(path, width, height):
    (frame,) = moving_frames(1, width, height)
    (stored,) = write(path, [frame])
    padded = np.pad(frame.picture.planes[0], [(0, height % 2), (0, width % 2)], "edge")
    np.testing.assert_allclose(stored.picture.planes[0].astype(int), padded, atol=12)


def test_grey_gets_neutral_chroma(path):
    (frame,) = moving_frames(1, gray=True, full_range=True)
    (stored,) = write(path, [frame])
    assert stored.picture.format == PictureFormat(64, 48, full_range=True)
    assert cv2.PSNR(stored.picture.planes[0], frame.picture.planes[0]) > 40
    np.testing.assert_array_equal(stored.picture.planes[1:], 128)


def test_pixel_aspect_is_kept(path):
    write(path, moving_frames(1, pixel_aspect=(4, 3)))
    with av.open(str(path)) as container:
        assert container.streams.video[0].sample_aspect_ratio == Fraction(4, 3)


@pytest.mark.parametrize(
    ("pixel_aspect", "size", "expected_box"),
    [
        ((1, 1), (64, 48), (40, 0, 240, 180)),
        ((1, 1), (640, 120), (0, 60, 320, 60)),
        ((2, 1), (64, 48), (100, 0, 120, 180)),
    ],
)
def test_later_sizes_are_fitted_undistorted(path, pixel_aspect, size, expected_box):
    (first,) = moving_frames(1, 320, 180, pixel_aspect=pixel_aspect)
    white = from_rgb(np.full((size[1], size[0], 3), 255, np.uint8))
    _, stored = write(path, [first, Frame(white, 100_000)])
    assert cv2.boundingRect((stored.picture.planes[0] > 128).astype(np.uint8)) == expected_box


def test_a_later_range_and_matrix_keep_their_colours(path):
    pictures = [bars_picture(matrix="bt709"), bars_picture(full_range=True)]
    _, stored = write(path, [Frame(picture, i * 100_000) for i, picture in enumerate(pictures)])
    assert bar_error(to_rgb(stored.picture)) <= 4
