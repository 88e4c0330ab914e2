import resource
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from cloud.writers import Mp4Writer, PngWriter, Y4mWriter
from protocol.errors import SparsecamError
from tests.clips import moving_frames, read_frames

every_video_writer = pytest.mark.parametrize("writer_type", [Mp4Writer, Y4mWriter])


@pytest.fixture
def older(tmp_path):
    path = tmp_path / "video"
    path.write_bytes(b"older")
    return path


def contents(folder):
    return [path.read_bytes() for path in folder.iterdir()]


def write_all(writer, frames):
    with writer:
        for frame in frames:
            writer.write(frame)


@contextmanager
def room_for(size_bytes):
    """Makes writes fail part of the way through a file, as on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size_bytes, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@every_video_writer
def test_an_older_file_is_replaced_only_at_the_end(older, writer_type):
    with writer_type(older, 100_000) as writer:
        writer.write(*moving_frames(1))
        assert older.read_bytes() == b"older"
    assert len(read_frames(older)) == 1
    assert list(older.parent.iterdir()) == [older]


@every_video_writer
def test_an_interruption_leaves_only_the_older_file(older, writer_type):
    with pytest.raises(KeyboardInterrupt), writer_type(older, 100_000) as writer:
        writer.write(*moving_frames(1))
        raise KeyboardInterrupt
    assert contents(older.parent) == [b"older"]


@every_video_writer
def test_no_frames_make_no_file(older, writer_type):
    write_all(writer_type(older, 100_000), [])
    assert contents(older.parent) == [b"older"]


def test_a_killed_process_leaves_no_broken_video(older):
    script = (
        "import os, sys; from cloud.writers import Mp4Writer; from tests.clips import moving_frames"
        "\nMp4Writer(sys.argv[1], 100_000).write(*moving_frames(1)); os.kill(os.getpid(), 9)"
    )
    process = subprocess.run([sys.executable, "-c", script, older], cwd=Path(__file__).parents[3])
    assert process.returncode == -9
    assert [path for path in older.parent.iterdir() if path.suffix != ".part"] == [older]
    assert older.read_bytes() == b"older"


@every_video_writer
@pytest.mark.parametrize(("count", "side"), [(1, 48), (20, 640)], ids=["on closing", "midway"])
def test_a_full_disk_gives_one_line_and_keeps_the_older_file(older, writer_type, count, side):
    with pytest.raises(SparsecamError, match=r"^cannot write .*video: .*$"), room_for(1000):
        write_all(writer_type(older, 100_000), moving_frames(count, side, side))
    assert contents(older.parent) == [b"older"]


def test_a_full_disk_leaves_no_half_png(tmp_path):
    with pytest.raises(SparsecamError, match=r"cannot write .*000000\.png"), room_for(1000):
        write_all(PngWriter(tmp_path), moving_frames(1))
    assert contents(tmp_path) == []


@every_video_writer
def test_an_unwritable_path_fails_before_the_first_frame(tmp_path, writer_type):
    with pytest.raises(SparsecamError, match="No such file or directory"):
        writer_type(tmp_path / "missing" / "video", 100_000)
    with pytest.raises(SparsecamError, match="it is a folder"):
        writer_type(tmp_path, 100_000)


def test_a_link_is_written_through(older):
    link = older.with_name("link")
    link.symlink_to(older)
    write_all(Y4mWriter(link, 100_000), moving_frames(1))
    assert link.is_symlink()
    assert len(read_frames(older)) == 1
