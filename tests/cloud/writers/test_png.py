import cv2
import numpy as np
import pytest

from cloud.writers import PngWriter
from protocol.errors import SparsecamError
from protocol.pictures import Frame
from tests.clips import bar_error, bars_picture, moving_frames


def test_each_frame_keeps_its_size_and_kind(tmp_path):
    folder = tmp_path / "new" / "100% é"
    (grey,) = moving_frames(1, 7, 5, gray=True)
    with PngWriter(folder) as writer:
        writer.write(grey)
        writer.write(Frame(bars_picture(matrix="bt709"), 1))
    paths = sorted(folder.iterdir())
    assert [path.name for path in paths] == ["000000.png", "000001.png"]
    first, second = (cv2.imread(str(path), cv2.IMREAD_UNCHANGED) for path in paths)
    np.testing.assert_array_equal(first, grey.picture.planes[0])
    assert bar_error(second[..., ::-1]) <= 1


def test_two_runs_are_never_mixed(tmp_path):
    (tmp_path / "logo.png").touch()
    with PngWriter(tmp_path) as writer:
        writer.write(*moving_frames(1))
    with pytest.raises(SparsecamError, match="already holds numbered PNGs"):
        PngWriter(tmp_path)


def test_a_file_is_not_a_folder(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SparsecamError, match="it is a file"):
        PngWriter(tmp_path / "file")
    with pytest.raises(SparsecamError, match="Not a directory"):
        PngWriter(tmp_path / "file" / "frames")
