"""Small generated pictures and clips for any test."""

import struct
from fractions import Fraction

import av
import cv2
import numpy as np

from edge.sources import open_source
from protocol.pictures import Frame, Picture, PictureFormat

BAR_COLOURS = np.array(
    [
        (235, 235, 235), (200, 200, 30), (30, 200, 200), (30, 200, 30),
        (200, 30, 200), (200, 30, 30), (30, 30, 200), (10, 10, 10),
    ],
    np.uint8,
)  # fmt: skip
MATRIX_TAGS = {"bt601": 6, "bt709": 1, "bt2020": 9}
RANGE_TAGS = {False: 1, True: 2}  # by `full_range`


def colour_bars(width=128, height=32):
    """(H, W, 3) RGB: BAR_COLOURS side by side."""
    return np.tile(BAR_COLOURS[np.arange(width) * len(BAR_COLOURS) // width], (height, 1, 1))


def bar_error(rgb):
    """The worst difference, in levels, between the bars' centres and BAR_COLOURS."""
    height, width = rgb.shape[:2]
    centres = (2 * np.arange(len(BAR_COLOURS)) + 1) * width // (2 * len(BAR_COLOURS))
    return np.abs(rgb[height // 2, centres].astype(int) - BAR_COLOURS).max()


def textbook_yuv(rgb, full_range, matrix):
    """(3, H, W) Y, U and V by the standards' own equations, apart from the code under test."""
    kr, kb = {"bt601": (0.299, 0.114), "bt709": (0.2126, 0.0722), "bt2020": (0.2627, 0.0593)}[
        matrix
    ]
    r, g, b = np.moveaxis(rgb / 255, -1, 0)
    y = kr * r + (1 - kr - kb) * g + kb * b
    u, v = (b - y) / (2 - 2 * kb), (r - y) / (2 - 2 * kr)
    if full_range:
        levels = [255 * y, 128 + 255 * u, 128 + 255 * v]
    else:
        levels = [16 + 219 * y, 128 + 224 * u, 128 + 224 * v]
    return np.round(levels).clip(0, 255).astype(np.uint8)


def bars_picture(width=128, height=32, full_range=False, matrix="bt601"):
    y, u, v = textbook_yuv(colour_bars(width, height), full_range, matrix)
    form = PictureFormat(width, height, full_range=full_range, matrix=matrix)
    return Picture(form, (y, u[::2, ::2], v[::2, ::2]))


def moving_picture(form, index=0):
    """A smooth texture that slides by one sample per frame, different in each plane."""
    planes = []
    for seed, (height, width) in enumerate(form.plane_shapes):
        grid = (height // 8 + 2, width // 8 + 2)
        coarse = np.random.default_rng(seed).integers(40, 215, grid, np.uint8)
        planes.append(np.roll(cv2.resize(coarse, (width, height)), index, axis=1))
    return Picture(form, tuple(planes))


def moving_frames(count, width=64, height=48, interval_us=100_000, **format_fields):
    form = PictureFormat(width, height, **format_fields)
    return [Frame(moving_picture(form, index), index * interval_us) for index in range(count)]


def moving_pictures(count, width=64, height=48, **format_fields):
    return [frame.picture for frame in moving_frames(count, width, height, **format_fields)]


def av_frame(planes, pixel_format):
    """A PyAV frame holding exactly these planes, of 8 or 16 bits."""
    height, width = planes[0].shape
    frame = av.VideoFrame(width, height, pixel_format)
    for plane, target in zip(planes, frame.planes, strict=True):
        rows = np.frombuffer(target, plane.dtype).reshape(target.height, -1)
        rows[:, : target.width] = plane
    return frame


def write_clip(
    path,
    pictures,
    *,
    codec="libx264",
    rate=10,
    times_ms=None,
    options=None,
    container_options=None,
    sound_s=0,
    display=None,
    **codec_fields,
):
    """Encodes Pictures or PyAV frames as they are, and returns `path`. H.264 is lossless unless
    `options` are given. `display` is (degrees anticlockwise, mirrored left to right after that).
    `codec_fields` are set on the encoder: colour tags, for instance."""
    frames = [
        av_frame(picture.planes, "gray" if picture.format.gray else "yuv420p")
        if isinstance(picture, Picture)
        else picture
        for picture in pictures
    ]
    if options is None:
        options = {"qp": "0", "preset": "ultrafast"} if codec == "libx264" else {}
    with av.open(str(path), "w", container_options=container_options or {}) as container:
        stream = container.add_stream(codec, rate, options=dict(options))
        encoder = stream.codec_context
        encoder.width, encoder.height = frames[0].width, frames[0].height
        encoder.pix_fmt, encoder.thread_count = frames[0].format.name, 1
        encoder.time_base = Fraction(1, 1000) if times_ms else 1 / Fraction(rate)
        for name, value in codec_fields.items():
            setattr(encoder, name, value)
        if display:
            stream.set_display_rotation(*display)
        if sound_s:
            add_silence(container, sound_s)
        for index, frame in enumerate(frames):
            frame.pts = times_ms[index] if times_ms else index
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def add_silence(container, seconds, codec="aac"):
    """Adds a sound track. Every other track must have been added already."""
    stream = container.add_stream(codec, 8000, layout="mono")
    samples = np.zeros((1, round(8000 * seconds)), np.float32)
    frame = av.AudioFrame.from_ndarray(samples, "fltp", "mono")
    frame.sample_rate, frame.pts = 8000, 0
    container.mux(stream.encode(frame) + stream.encode(None))


def jpeg_with_orientation(pixels, orientation):
    """JPEG bytes with an EXIF orientation from 1 to 8."""
    jpeg = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 100])[1].tobytes()
    exif = b"Exif\0\0MM" + struct.pack(">HIHHHIHHI", 42, 8, 1, 0x0112, 3, 1, orientation, 0, 0)
    return jpeg[:2] + b"\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif + jpeg[2:]


def read_frames(path, **options):
    with open_source(str(path), **options) as source:
        return list(source)


def same_planes(first, second):
    return len(first.planes) == len(second.planes) and all(
        np.array_equal(*pair) for pair in zip(first.planes, second.planes, strict=True)
    )
