import pytest

from cloud.writers import Y4mWriter
from protocol.errors import SparsecamError
from tests.clips import moving_frames, read_frames, same_planes


def write(path, frames, interval_us=100_000):
    with Y4mWriter(path, interval_us) as writer:
        for frame in frames:
            writer.write(frame)
    return path


@pytest.mark.parametrize("gray", [False, True])
@pytest.mark.parametrize("full_range", [False, True])
def test_pictures_come_back_exactly(tmp_path, gray, full_range):
    frames = moving_frames(3, 7, 5, gray=gray, full_range=full_range, pixel_aspect=(4, 3))
    stored = read_frames(write(tmp_path / "out.y4m", frames))
    for copy, frame in zip(stored, frames, strict=True):
        assert (copy.picture.format, copy.time_us) == (frame.picture.format, frame.time_us)
        assert same_planes(copy.picture, frame.picture)


def test_a_decoders_strided_planes_are_written_whole(tmp_path):
    frames = moving_frames(2, 7, 5)
    first = write(tmp_path / "first.y4m", frames)
    assert write(tmp_path / "second.y4m", read_frames(first)).read_bytes() == first.read_bytes()


@pytest.mark.parametrize(
    ("interval_us", "rate"), [(33_333, b"F30:1"), (33_367, b"F30000:1001"), (4_000_000, b"F1:4")]
)
def test_the_rate_is_the_usual_fraction(tmp_path, interval_us, rate):
    assert rate in write(tmp_path / "out.y4m", moving_frames(1), interval_us).read_bytes().split()


@pytest.mark.parametrize("change", [{"width": 32}, {"gray": True}, {"full_range": True}])
def test_a_change_of_format_points_to_frames(tmp_path, change):
    with pytest.raises(SparsecamError, match=r"frame 2 changes from 64x48 .* use --frames"):
        write(tmp_path / "out.y4m", moving_frames(2) + moving_frames(1, **change))
    assert list(tmp_path.iterdir()) == []
