import gc
import os
import socket
from pathlib import Path

import av
import numpy as np
import pytest

from edge.sources import open_source
from protocol.errors import SparsecamError
from tests.clips import add_silence, moving_pictures, read_frames, write_clip
from tests.edge.sources.usage import needs_proc, usage


def refusal(source):
    with pytest.raises(SparsecamError) as error:
        open_source(str(source))
    assert "\n" not in str(error.value)
    return str(error.value)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("empty.mp4", b"", "is empty"),
        ("notes.txt", b"The camera faces the gate.\n" * 200, "not a video"),
        ("notes.mp4", b"The camera faces the gate.\n" * 200, "not a video"),
        ("zeros.bin", bytes(4000), "not a video"),
        ("captions.srt", b"1\n00:00:01,000 --> 00:00:02,000\nHello\n", "no video track"),
        ("broken.jpg", b"no picture", "no frame that can be decoded"),
        ("header.y4m", b"YUV4MPEG2 W8 H8 F25:1 Cmono\n", "no frame that can be decoded"),
        ("wide.y4m", b"YUV4MPEG2 W20000 H2 F25:1 Cmono\n", "20000x2 picture is outside"),
        ("wide.pgm", b"P5 20000 1 255\n" + bytes(20000), "20000x1 picture is outside"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_useless_file_is_refused_with_the_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    assert cause in refusal(tmp_path / name)


def test_an_mp4_without_its_index_says_so(tmp_path):
    clip = write_clip(tmp_path / "clip.mp4", moving_pictures(20))
    clip.write_bytes(clip.read_bytes()[: clip.stat().st_size // 2])
    assert "cut off before its index" in refusal(clip)


def test_a_missing_source_is_refused(tmp_path):
    assert "gone.mp4: No such file" in refusal(tmp_path / "gone.mp4")
    assert "name is empty" in refusal("")


@pytest.mark.parametrize("name", ["clip.mp4", "still.png"])
def test_an_unreadable_file_is_refused(tmp_path, monkeypatch, name):
    (tmp_path / name).write_bytes(b"private")

    def deny(*args, **options):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(Path, "open", deny)  # file modes do not stop root
    assert f"{name}: Permission denied" in refusal(tmp_path / name)


def test_a_folder_without_images_is_refused(tmp_path):
    (tmp_path / "notes.txt").write_text("nothing here")
    assert "holds no images" in refusal(tmp_path)


def test_a_pipe_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert "is a pipe" in refusal(tmp_path / "pipe")


def test_a_song_with_cover_art_is_refused(tmp_path):
    with av.open(str(tmp_path / "song.mp3"), "w") as container:
        cover = container.add_stream("png", width=16, height=16, pix_fmt="rgb24")
        cover.disposition = av.stream.Disposition.attached_pic.value
        add_silence(container, 1, "mp3")
        art = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8), "rgb24")
        container.mux(cover.encode(art) + cover.encode(None))
    with av.open(str(tmp_path / "song.mp3")) as container:
        assert container.streams.video
    assert "sound only" in refusal(tmp_path / "song.mp3")


def test_an_unknown_codec_is_refused(tmp_path):
    clip = write_clip(tmp_path / "clip.avi", moving_pictures(2), codec="ffv1")
    clip.write_bytes(clip.read_bytes().replace(b"FFV1", b"ZZZ9"))
    assert "codec that FFmpeg cannot decode" in refusal(clip)


def test_a_playlist_reaches_no_server(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/clip.ts"
        playlist = tmp_path / "list.m3u8"
        playlist.write_text(
            f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{url}\n#EXT-X-ENDLIST\n"
        )
        assert "not a video" in refusal(playlist)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_playlist_opens_no_other_file(tmp_path):
    write_clip(tmp_path / "other.mp4", moving_pictures(2))
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    assert "not a video" in refusal(tmp_path / "list.mp4")


@pytest.mark.parametrize(
    "name", ["café clip.MP4", "gate:12:30.mp4", "100%03d.mp4", "no_suffix", "a:b@c=1.mp4"]
)
def test_names_are_taken_literally(tmp_path, monkeypatch, name):
    write_clip(tmp_path / "clip.mp4", moving_pictures(3)).rename(tmp_path / name)
    monkeypatch.chdir(tmp_path)
    assert len(read_frames(name)) == 3


def test_frames_come_once(tmp_path):
    with open_source(str(write_clip(tmp_path / "clip.mp4", moving_pictures(3)))) as source:
        assert next(iter(source)).time_us == 0
        assert [frame.time_us for frame in source] == [100_000, 200_000]
        assert list(source) == []


@needs_proc
@pytest.mark.parametrize("frames", [5, pytest.param(100, marks=pytest.mark.soak)])
def test_reopening_leaks_nothing(tmp_path, frames):
    clip = write_clip(
        tmp_path / "clip.mp4", moving_pictures(frames, 320, 240), options={"crf": "30"}
    )
    (tmp_path / "notes.txt").write_text("The camera faces the gate.\n" * 200)

    def usage_after(rounds):
        for _ in range(rounds):
            read_frames(clip)
            open_source(str(clip)).close()
            refusal(tmp_path / "notes.txt")
        return usage()

    gc.disable()  # large buffers must not wait for it
    try:
        warm = usage_after(10)
        memory_growth, *handle_growth = usage_after(200) - warm
    finally:
        gc.enable()
    assert memory_growth < 20e6
    assert max(handle_growth) <= 0
