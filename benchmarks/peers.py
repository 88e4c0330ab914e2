"""What users would pick instead, through PyAV: JPEG and x264, each on one thread."""

from __future__ import annotations

import math
import time
from bisect import bisect
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from fractions import Fraction
from functools import cache

import av
import numpy as np

from benchmarks.clips import Clip
from cloud.writers.fitting import fit
from cloud.writers.mp4 import padded_frame
from protocol.pictures import Picture

Score = Callable[[Iterable[Picture]], float]


@dataclass(frozen=True)
class Peer:
    name: str
    preset: str | None  # x264's; None for JPEG

    @property
    def settings(self) -> Sequence[int]:
        """From the best quality down: JPEG's quantiser scale, or x264's rate factor."""
        return range(4, 52, 2) if self.preset else (1, 2, 3, 4, 5, 6, 8, 10, 13, 17, 23, 31)

    def encode(self, clip: Clip, frames: Sequence[av.VideoFrame], setting: int) -> list[av.Packet]:
        if self.preset:
            options = {"preset": self.preset, "tune": "zerolatency,psnr", "g": "60"}
            options["crf"] = str(setting)
        else:
            # Unofficial lets JPEG take the planes as they are, whatever their range.
            options = {"qmin": str(setting), "qmax": str(setting), "strict": "unofficial"}
        codec = av.CodecContext.create("libx264" if self.preset else "mjpeg", "w")
        assert isinstance(codec, av.VideoCodecContext)
        codec.width, codec.height, codec.pix_fmt = frames[0].width, frames[0].height, "yuv420p"
        codec.time_base = Fraction(clip.interval_us, 1_000_000)
        codec.framerate = 1 / codec.time_base
        codec.thread_count, codec.options = 1, {**options}
        return [packet for frame in (*frames, None) for packet in codec.encode(frame)]

    def decode(self, clip: Clip, packets: Sequence[av.Packet]) -> Iterator[Picture]:
        """Luma only."""
        codec = av.CodecContext.create("h264" if self.preset else "mjpeg", "r")
        assert isinstance(codec, av.VideoCodecContext)
        form = replace(clip.pictures[0].format, gray=True)
        for frame in (frame for packet in (*packets, None) for frame in codec.decode(packet)):
            rows = np.frombuffer(memoryview(frame.planes[0]), np.uint8).reshape(frame.height, -1)
            yield Picture(form, (rows[: form.height, : form.width],))


JPEG = Peer("JPEG", None)
X264_ULTRAFAST = Peer("x264 ultrafast", "ultrafast")
X264_VERYFAST = Peer("x264 veryfast", "veryfast")


def av_frames(clip: Clip) -> list[av.VideoFrame]:
    form = replace(clip.pictures[0].format, gray=False)
    frames = [padded_frame(fit(picture, form)) for picture in clip.pictures]
    for index, frame in enumerate(frames):
        frame.pts = index
    return frames


@dataclass(frozen=True)
class Point:
    """One encoding of a clip."""

    psnr_db: float
    bytes: float
    encode_ms: float  # of CPU time, a frame


def trial(peer: Peer, clip: Clip, setting: int, score: Score) -> Point:
    frames = av_frames(clip)
    started_s = time.process_time()
    packets = peer.encode(clip, frames, setting)
    encode_ms = (time.process_time() - started_s) * 1000 / len(frames)
    return Point(score(peer.decode(clip, packets)), sum(p.size for p in packets), encode_ms)


def settings_around(peer: Peer, clip: Clip, psnr_db: float, score: Score) -> dict[int, Point]:
    """The peer at the two settings nearest to that quality, the worse first."""
    at = cache(lambda setting: trial(peer, clip, setting, score))
    settings = peer.settings
    index = bisect(settings, -psnr_db, 1, len(settings) - 1, key=lambda s: -at(s).psnr_db)
    return {settings[i]: at(settings[i]) for i in (index, index - 1)}


def match_quality(peer: Peer, clip: Clip, psnr_db: float, score: Score) -> Point:
    """The peer at that quality, with log bytes interpolated between the settings around it.

    Past either end of its range, it is the peer at that end.
    """
    points = settings_around(peer, clip, psnr_db, score).values()
    psnrs, sizes, times = zip(*map(astuple, points), strict=True)
    size = math.exp(np.interp(psnr_db, psnrs, np.log(sizes)))
    return Point(psnr_db, size, float(np.interp(psnr_db, psnrs, times)))
