"""Stands in for a camera: the clip at the size and rate asked for, as H.264."""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import replace
from itertools import count, islice
from pathlib import Path

import av

from benchmarks.clips import Clip
from benchmarks.peers import av_frames
from benchmarks.setup import Setup
from benchmarks.sizes import Size
from edge.sources import open_source
from protocol.pictures import Frame

LOOP_FRAMES = 50
# What cameras send has no B-frames, but has the deblocking and CABAC that ultrafast leaves out.
_X264_OPTIONS = {"preset": "superfast", "tune": "zerolatency", "crf": "23"}


def camera_file(setup: Setup, size: Size) -> Path:
    """It runs forwards and then backwards, so that it repeats without a cut."""
    path = setup.workspace / f"{size.name}.mp4"
    if not path.exists():
        clip = Clip.read(setup.clips[0], LOOP_FRAMES // 2 + 1).there_and_back(LOOP_FRAMES)
        with av.open(str(path), "w") as container:
            stream = container.add_stream("libx264", setup.fps, options=dict(_X264_OPTIONS))
            stream.codec_context.width, stream.codec_context.height = size.width, size.height
            for index, frame in enumerate(clip.frames):  # one at a time, as 4K frames are large
                (scaled,) = av_frames(
                    replace(clip, frames=[frame]).resized(size.width, size.height)
                )
                scaled.pts = index
                container.mux(stream.encode(scaled))
            container.mux(stream.encode(None))
    return path


def looped(path: Path, frames: int, interval_us: int) -> Generator[Frame, None, None]:
    def endless() -> Generator[Frame, None, None]:
        while True:
            with open_source(str(path)) as source:
                yield from source

    for frame, time_us in zip(islice(endless(), frames), count(0, interval_us), strict=False):
        yield Frame(frame.picture, time_us)
