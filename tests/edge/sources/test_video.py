from fractions import Fraction

import av
import numpy as np
import pytest

from edge.sources import open_source
from protocol.colour import to_rgb
from protocol.pictures import PictureFormat
from tests.clips import (
    BAR_COLOURS,
    MATRIX_TAGS,
    RANGE_TAGS,
    av_frame,
    bar_error,
    colour_bars,
    jpeg_with_orientation,
    moving_pictures,
    read_frames,
    same_planes,
    textbook_yuv,
    write_clip,
)

WITH_B_FRAMES = {"crf": "18", "preset": "veryfast", "x264-params": "bframes=2:b-adapt=0"}
RAMP = np.arange(256, dtype=np.uint8).reshape(8, 32)


def test_420_passes_through_uncopied_and_stays_valid(tmp_path):
    pictures = moving_pictures(30, 100, 100)
    with open_source(str(write_clip(tmp_path / "clip.mp4", pictures))) as source:
        frames = list(source)
    assert (source.frame_count, source.frame_interval_us, source.damage) == (30, 100_000, None)
    for frame, picture in zip(frames, pictures, strict=True):
        assert frame.picture.format == picture.format
        assert same_planes(frame.picture, picture)
        assert not any(p.flags.owndata or p.flags.writeable for p in frame.picture.planes)


@pytest.mark.parametrize("suffix", [".avi", ".mkv", ".mp4"])
def test_a_tag_that_is_not_utf_8_does_no_harm(tmp_path, suffix):
    clip = write_clip(tmp_path / f"clip{suffix}", moving_pictures(3))
    assert b"Lavf" in clip.read_bytes()  # the muxer's name
    clip.write_bytes(clip.read_bytes().replace(b"Lavf", "Café".encode("latin-1")))
    assert len(read_frames(clip)) == 3


@pytest.mark.parametrize(("width", "height"), [(853, 481), (7, 5), (1, 1)])
def test_odd_sizes_are_exact(tmp_path, width, height):
    pictures = moving_pictures(1, width, height)
    (frame,) = read_frames(write_clip(tmp_path / "clip.mkv", pictures, codec="ffv1"))
    assert frame.picture.format == PictureFormat(width, height, matrix="bt601")
    assert same_planes(frame.picture, pictures[0])


@pytest.mark.parametrize("matrix", ["bt601", "bt2020"])
def test_gray_keeps_luma_untouched(tmp_path, matrix):
    (picture,) = moving_pictures(1)
    clip = write_clip(tmp_path / "clip.mp4", [picture], colorspace=MATRIX_TAGS[matrix])
    (frame,) = read_frames(clip, gray=True)
    assert frame.picture.format == PictureFormat(64, 48, gray=True)
    np.testing.assert_array_equal(frame.picture.planes, picture.planes[:1])


@pytest.mark.parametrize("full_range", [False, True])
@pytest.mark.parametrize(
    ("pixel_format", "plane"), [("gray", RAMP), ("gray16le", RAMP.astype(np.uint16) * 257)]
)
def test_grey_video_keeps_its_values_and_range(tmp_path, pixel_format, plane, full_range):
    frames = [av_frame([plane], pixel_format)]
    clip = write_clip(tmp_path / "a.mkv", frames, codec="ffv1", color_range=RANGE_TAGS[full_range])
    (frame,) = read_frames(clip)
    assert frame.picture.format == PictureFormat(32, 8, gray=True, full_range=full_range)
    np.testing.assert_allclose(frame.picture.planes[0].astype(int), RAMP, atol=plane.itemsize - 1)


@pytest.mark.parametrize("full_range", [False, True])
@pytest.mark.parametrize("matrix", ["bt601", "bt709", "bt2020"])
@pytest.mark.parametrize("pixel_format", ["yuv420p", "yuv444p", "yuv420p10le"])
def test_colours_are_right(tmp_path, pixel_format, matrix, full_range):
    planes = list(textbook_yuv(colour_bars(), full_range, matrix))
    if "420" in pixel_format:
        planes[1:] = [plane[::2, ::2] for plane in planes[1:]]
    if "10" in pixel_format:
        planes = [plane.astype(np.uint16) << 2 for plane in planes]
    tags = {"colorspace": MATRIX_TAGS[matrix], "color_range": RANGE_TAGS[full_range]}
    (frame,) = read_frames(write_clip(tmp_path / "a.mp4", [av_frame(planes, pixel_format)], **tags))
    assert frame.picture.format.full_range == full_range
    assert frame.picture.format.matrix == ("bt601" if matrix == "bt601" else "bt709")
    assert bar_error(to_rgb(frame.picture)) <= 3


@pytest.mark.parametrize("pixel_format", ["rgb24", "pal8"])
def test_rgb_and_palette_video_become_full_range(tmp_path, pixel_format):
    pixels = colour_bars()
    if pixel_format == "pal8":
        palette = np.full((256, 4), 255, np.uint8)
        palette[:8, 1:] = BAR_COLOURS
        pixels = (np.tile(np.arange(128, dtype=np.uint8) // 16, (32, 1)), palette)
    frames = [av.VideoFrame.from_ndarray(pixels, pixel_format)]
    (frame,) = read_frames(write_clip(tmp_path / "clip.mov", frames, codec="png"))
    assert frame.picture.format == PictureFormat(128, 32, full_range=True)
    assert bar_error(to_rgb(frame.picture)) <= 1


def test_interlaced_video_gives_one_woven_frame_per_pair_of_fields(tmp_path):
    pictures = moving_pictures(4)
    for picture in pictures:
        picture.planes[0][::2] //= 2
    clip = write_clip(tmp_path / "a.ts", pictures, options={"qp": "2", "flags": "+ildct+ilme"})
    with av.open(str(clip)) as container:
        assert next(container.decode(video=0)).interlaced_frame
    for frame, picture in zip(read_frames(clip), pictures, strict=True):
        np.testing.assert_allclose(frame.picture.planes[0].astype(int), picture.planes[0], atol=4)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_pictures_come_upright(tmp_path, turns, mirrored):
    (stored,) = moving_pictures(1)
    tags = {"display": (90 * turns, mirrored), "sample_aspect_ratio": Fraction(4, 3)}
    (frame,) = read_frames(write_clip(tmp_path / "clip.mp4", [stored], **tags))
    width, height, aspect = (48, 64, (3, 4)) if turns % 2 else (64, 48, (4, 3))
    assert frame.picture.format == PictureFormat(width, height, pixel_aspect=aspect)
    for plane, stored_plane in zip(frame.picture.planes, stored.planes, strict=True):
        turned = np.rot90(stored_plane, turns)
        np.testing.assert_array_equal(plane, np.fliplr(turned) if mirrored else turned)


def test_motion_jpeg_follows_its_exif_orientation(tmp_path):
    (tmp_path / "clip.mjpeg").write_bytes(jpeg_with_orientation(RAMP, 6) * 3)
    lumas = [frame.picture.planes[0].astype(int) for frame in read_frames(tmp_path / "clip.mjpeg")]
    np.testing.assert_allclose(lumas, [np.rot90(RAMP, -1)] * 3, atol=2)


def test_size_and_format_may_change_mid_stream(tmp_path):
    y, u, v = textbook_yuv(colour_bars(160, 120), True, "bt601")
    later = [av_frame([y, u[:, ::2], v[:, ::2]], "yuvj422p")] * 5
    parts = [
        write_clip(tmp_path / "1.h264", moving_pictures(5, 320, 180), color_range=1, colorspace=6),
        write_clip(tmp_path / "2.h264", later),
    ]
    (tmp_path / "joined.h264").write_bytes(b"".join(part.read_bytes() for part in parts))
    frames = read_frames(tmp_path / "joined.h264")
    formats = [PictureFormat(320, 180)] * 5 + [PictureFormat(160, 120, full_range=True)] * 5
    assert [frame.picture.format for frame in frames] == formats
    assert bar_error(to_rgb(frames[-1].picture)) <= 3


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_a_varying_rate_keeps_its_times(tmp_path, suffix):
    times_ms = [round(i * 1000 / 30) for i in range(60)] + list(range(2000, 6000, 200))
    clip = write_clip(tmp_path / f"a.{suffix}", moving_pictures(80), rate=30, times_ms=times_ms)
    with open_source(str(clip)) as source:
        assert [frame.time_us / 1000 for frame in source] == pytest.approx(times_ms, abs=1)
    assert source.damage is None


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi", "ts", "flv", "h264"])
def test_reordered_frames_keep_an_even_pace(tmp_path, suffix):
    clip = write_clip(tmp_path / f"clip.{suffix}", moving_pictures(12), options=WITH_B_FRAMES)
    with open_source(str(clip)) as source:
        assert [frame.time_us for frame in source] == list(range(0, 1_200_000, 100_000))
    assert source.damage is None


def test_joined_recordings_run_on(tmp_path):
    clip = write_clip(tmp_path / "clip.ts", moving_pictures(10))
    clip.write_bytes(clip.read_bytes() * 2)
    assert [frame.time_us for frame in read_frames(clip)] == list(range(0, 2_000_000, 100_000))


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_longer_sound_is_not_taken_for_damage(tmp_path, suffix):
    clip = write_clip(tmp_path / f"clip.{suffix}", moving_pictures(5), sound_s=3)
    with open_source(str(clip)) as source:
        assert len(list(source)) == 5
    assert source.damage is None


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi"])
def test_a_cut_off_file_keeps_every_whole_frame_and_says_so(tmp_path, caplog, suffix):
    clip = write_clip(
        tmp_path / f"clip.{suffix}",
        moving_pictures(30),
        options=WITH_B_FRAMES,
        container_options={"movflags": "faststart"} if suffix == "mp4" else None,
    )
    with av.open(str(clip)) as container:
        packet = list(container.demux(video=0))[20]
    clip.write_bytes(clip.read_bytes()[: packet.pos + packet.size // 2])
    with open_source(str(clip)) as source:
        assert len(list(source)) in (20, 21)  # half a frame may decode too
    assert "cut off" in source.damage
    assert caplog.messages == [f"{clip}: {source.damage}"]


def test_reading_goes_on_past_a_damaged_frame(tmp_path):
    pictures = moving_pictures(10)
    clip = write_clip(tmp_path / "clip.mp4", pictures, gop_size=1)
    with av.open(str(clip)) as container:
        packet = list(container.demux(video=0))[4]
    content = bytearray(clip.read_bytes())
    content[packet.pos : packet.pos + packet.size] = b"\xff" * packet.size
    clip.write_bytes(content)
    with open_source(str(clip)) as source:
        frames = list(source)
    assert [frame.time_us // 100_000 for frame in frames] == [0, 1, 2, 3, 5, 6, 7, 8, 9]
    assert same_planes(frames[-1].picture, pictures[-1])
    assert "damaged" in source.damage
