import cv2
import numpy as np
import pytest

from edge.sources import open_source
from protocol.colour import to_rgb
from protocol.pictures import PictureFormat
from tests.clips import bar_error, colour_bars, jpeg_with_orientation, read_frames

BARS_BGR = colour_bars()[..., ::-1]
RAMP = np.arange(256, dtype=np.uint8).reshape(8, 32)


def save(path, pixels):
    path.write_bytes(cv2.imencode(path.suffix.lower(), pixels)[1].tobytes())
    return path


def test_a_folder_is_read_in_natural_order_at_each_images_size(tmp_path):
    names = ["é 9%d.bmp", "frame10.PNG", "Frame2.JPG", "frame1.tiff", "9.png"]
    for width, name in zip([5, 4, 3, 2, 1], names, strict=True):
        save(tmp_path / name, np.zeros((7, width, 3), np.uint8))
    for stray in "Thumbs.db", "notes.txt", "._frame1.png":
        (tmp_path / stray).write_text("stray")
    (tmp_path / "older.png").mkdir()
    with open_source(str(tmp_path)) as source:
        frames = list(source)
    assert [frame.picture.format.width for frame in frames] == [1, 2, 3, 4, 5]
    assert [frame.time_us for frame in frames] == [0, 40_000, 80_000, 120_000, 160_000]
    assert (source.frame_count, source.frame_interval_us, source.damage) == (5, 40_000, None)


def test_images_that_do_not_decode_are_reported_once(tmp_path, caplog):
    (tmp_path / "1.png").write_text("no picture")
    save(tmp_path / "2.png", RAMP)
    (tmp_path / "3.png").touch()
    (tmp_path / "4.png").symlink_to(tmp_path / "gone")
    with open_source(str(tmp_path)) as source:
        assert [frame.time_us for frame in source] == [0]
    assert "3 of 4 images" in source.damage
    assert "1.png, 3.png, 4.png" in source.damage
    assert caplog.messages == [f"{tmp_path}: {source.damage}"]


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("plain.png", BARS_BGR),
        ("deep.png", BARS_BGR.astype(np.uint16) * 257),
        ("deep.tif", BARS_BGR.astype(np.uint16) * 257),
        ("alpha.png", np.dstack([BARS_BGR, np.full(BARS_BGR.shape[:2], 99, np.uint8)])),
    ],
)
def test_colour_images_become_full_range_bt601(tmp_path, name, pixels):
    (frame,) = read_frames(save(tmp_path / name, pixels))
    assert frame.picture.format == PictureFormat(128, 32, full_range=True, matrix="bt601")
    assert bar_error(to_rgb(frame.picture)) <= 1


@pytest.mark.parametrize("pixels", [RAMP, RAMP.astype(np.uint16) * 257])
def test_grey_images_keep_their_values(tmp_path, pixels):
    (frame,) = read_frames(save(tmp_path / "ramp.png", pixels))
    assert frame.picture.format == PictureFormat(32, 8, gray=True, full_range=True)
    np.testing.assert_array_equal(frame.picture.planes, [RAMP])


@pytest.mark.parametrize(("white", "kind"), [(100, "u1"), (255, "u1"), (4095, ">u2")])
def test_a_pgm_is_scaled_by_its_own_white(tmp_path, white, kind):
    levels = np.array([0, white // 5, white], kind).tobytes()
    (tmp_path / "a.pgm").write_bytes(b"P5\n# 12 bits\n3 1\n%d\n" % white + levels)
    assert read_frames(tmp_path / "a.pgm")[0].picture.planes[0].tolist() == [[0, 51, 255]]


def test_gray_keeps_the_luma_of_a_colour_image(tmp_path):
    (frame,) = read_frames(save(tmp_path / "bars.png", BARS_BGR), gray=True)
    (luma,) = frame.picture.planes
    np.testing.assert_allclose(luma.astype(int), cv2.cvtColor(BARS_BGR, cv2.COLOR_BGR2GRAY), atol=1)


@pytest.mark.parametrize(
    ("orientation", "upright"), [(2, RAMP[:, ::-1]), (6, np.rot90(RAMP, -1)), (8, np.rot90(RAMP))]
)
def test_exif_orientation_is_applied(tmp_path, orientation, upright):
    (tmp_path / "photo.jpg").write_bytes(jpeg_with_orientation(RAMP, orientation))
    (frame,) = read_frames(tmp_path / "photo.jpg")
    np.testing.assert_allclose(frame.picture.planes[0].astype(int), upright, atol=2)
