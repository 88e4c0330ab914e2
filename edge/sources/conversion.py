"""From a decoded frame in any pixel format to 8-bit luma, with or without 4:2:0 chroma."""

from __future__ import annotations

from dataclasses import replace

import cv2
import numpy as np
from av import VideoFrame
from av.video.plane import VideoPlane
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter
from numpy.typing import NDArray

from protocol.colour import from_rgb
from protocol.pictures import Picture, PictureFormat, Plane

# FFmpeg's AVColorSpace values, which PyAV does not name.
_BT709 = 1
_OTHER_MATRICES = (7, 9)  # SMPTE 240M and BT.2020, which become BT.709
# The default, fast rounding darkens a change of matrix by two levels.
_ACCURATE = 0x42002  # SWS_ACCURATE_RND | SWS_FULL_CHR_H_INT | SWS_BILINEAR, unnamed in PyAV 17


def to_picture(frame: VideoFrame, reformatter: VideoReformatter, gray: bool) -> Picture:
    """8-bit grey and 4:2:0 frames share their memory with the picture."""
    layout = frame.format
    if layout.is_rgb or layout.has_palette:
        rgb = reformatter.reformat(frame, format="rgb24")
        picture = from_rgb(np.asarray(rgb.to_ndarray(), np.uint8))
    elif len(layout.components) < 3:
        picture = _gray_picture(frame, reformatter)
    else:
        picture = _yuv_picture(frame, reformatter, keep_luma=gray)
    return luma_only(picture) if gray else picture


def opencv_picture(pixels: NDArray[np.uint8], gray: bool) -> Picture:
    """From (H, W) grey, or (H, W, 3 or 4) BGR."""
    if pixels.ndim == 2:
        height, width = pixels.shape
        return Picture(PictureFormat(width, height, gray=True, full_range=True), (pixels,))
    picture = from_rgb(np.asarray(cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB), np.uint8))
    return luma_only(picture) if gray else picture


def luma_only(picture: Picture) -> Picture:
    return Picture(replace(picture.format, gray=True), picture.planes[:1])


def _gray_picture(frame: VideoFrame, reformatter: VideoReformatter) -> Picture:
    # Unlike YUV, grey without a tag is full range to FFmpeg.
    full_range = frame.color_range != ColorRange.MPEG
    form = PictureFormat(frame.width, frame.height, gray=True, full_range=full_range)
    if frame.format.name != "gray":
        frame = reformatter.reformat(frame, format="gray")
    return Picture(form, (_view(frame.planes[0]),))


def _yuv_picture(frame: VideoFrame, reformatter: VideoReformatter, keep_luma: bool) -> Picture:
    full_range = frame.color_range == ColorRange.JPEG or frame.format.name.startswith("yuvj")
    other_matrix = frame.colorspace in _OTHER_MATRICES and not keep_luma
    form = PictureFormat(
        frame.width,
        frame.height,
        full_range=full_range,
        matrix="bt709" if other_matrix or frame.colorspace == _BT709 else "bt601",
    )
    if other_matrix or frame.format.name not in ("yuv420p", "yuvj420p"):
        colour_range = ColorRange.JPEG if full_range else ColorRange.MPEG
        matrix = Colorspace.ITU709 if form.matrix == "bt709" else Colorspace.ITU601
        frame = reformatter.reformat(
            frame,
            format="yuv420p",
            src_colorspace=None if other_matrix else matrix,  # None: as the frame is tagged
            dst_colorspace=matrix,
            src_color_range=colour_range,
            dst_color_range=colour_range,
            interpolation=_ACCURATE,
        )
    return Picture(form, tuple(_view(plane) for plane in frame.planes))


def _view(plane: VideoPlane) -> Plane:
    rows = np.frombuffer(memoryview(plane), np.uint8).reshape(plane.height, plane.line_size)
    # The decoder predicts later frames from this memory.
    rows.flags.writeable = False
    return rows[:, : plane.width]
