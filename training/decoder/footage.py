"""Luma clips for the decoder: crops of real video, and stills set in motion."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from edge.sources import open_source
from protocol.errors import SparsecamError
from sparsecam.datasets.examples import Folder

log = logging.getLogger(__name__)

Clip = NDArray[np.uint8]  # (frames, H, W)

VIDEO_SUFFIXES = {".avi", ".mp4", ".mov", ".mkv", ".webm", ".y4m"}
SOURCE_GRID = 8  # crops keep to the blocks that a source was compressed in, as whole frames do
MIN_SIDE = 128
MIN_FRAMES = 11
MAX_FRAMES_A_CLIP = 240
MAX_BYTES = 6 << 30


def _halved(clip: Clip) -> Clip:
    size = (clip.shape[2] // 2, clip.shape[1] // 2)
    return np.stack([cv2.resize(frame, size, interpolation=cv2.INTER_AREA) for frame in clip])


def _read_video(path: Path, max_bytes: int) -> list[Clip]:
    """The start of a video at its own size, then halved while it is large, which sharpens it."""
    with open_source(str(path), gray=True) as source:
        frames = (frame.picture.planes[0].copy() for frame in source)
        first = next(frames)
        count = min(MAX_FRAMES_A_CLIP, max(MIN_FRAMES, max_bytes // first.size))
        clips = [
            np.stack([first, *(f for f in islice(frames, count - 1) if f.shape == first.shape)])
        ]
    while min(clips[-1].shape[1:]) >= 3 * MIN_SIDE:
        clips.append(_halved(clips[-1]))
    return [clip for clip in clips if len(clip) >= MIN_FRAMES and min(clip.shape[1:]) >= MIN_SIDE]


class Footage:
    """Videos and stills from `folders`."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._videos: list[list[Clip]] = []
        self._stills: list[list[Path]] = []
        for folder in folders:
            walked = Folder(folder)
            videos, stills = walked.files(*VIDEO_SUFFIXES), walked.pictures
            share = MAX_BYTES // len(folders) // max(1, len(videos))
            clips = [clip for path in videos for clip in _read_video(path, share)]
            if not clips and not stills:
                raise SparsecamError(
                    f"{folder} holds no stills, and no video of at least {MIN_FRAMES} frames and "
                    f"{MIN_SIDE} pixels a side"
                )
            log.info("%s: %d clips, %d stills", folder, len(clips), len(stills))
            self._videos += [clips] if clips else []
            self._stills += [stills] if stills else []

    def clip(
        self, rng: np.random.Generator, frames: int, side: int, synthetic: float, even: bool = False
    ) -> Clip:
        """A random clip, `side` pixels square; `synthetic` is the chance of a moved still.

        Folders with more videos are drawn from more often, unless `even`. A video that is too
        short or too small gives what it has.
        """
        if self._stills and (not self._videos or rng.random() < synthetic):
            clip = self._moved_still(rng, frames, side)
        else:
            clip = self._video_crop(rng, frames, side, even)
        clip = np.flip(clip, tuple(np.flatnonzero(rng.random(3) < (0.5, 0.25, 0.5))))
        return np.ascontiguousarray(clip.swapaxes(1, 2) if rng.random() < 0.15 else clip)

    def _video_crop(self, rng: np.random.Generator, frames: int, side: int, even: bool) -> Clip:
        weights = np.array([len(clips) for clips in self._videos]) ** (0 if even else 0.5)
        clips = self._videos[rng.choice(len(weights), p=weights / weights.sum())]
        clip = clips[rng.integers(len(clips))]
        frames, side = min(frames, len(clip)), min(side, *clip.shape[1:]) // 32 * 32
        pace = min(rng.choice([1, 1, 1, 1, 2]), (len(clip) - 1) // max(1, frames - 1))
        span = np.array([(frames - 1) * pace + 1, side, side])
        grid = (1, SOURCE_GRID, SOURCE_GRID)
        crops = [
            clip[t : t + span[0] : pace, y : y + side, x : x + side]
            for t, y, x in rng.integers(clip.shape - span + 1, size=(2, 3)) // grid * grid
        ]
        # Most of a picture is still background, so the livelier of two crops teaches more.
        return max(crops, key=lambda crop: cv2.norm(crop[0], crop[-1]))

    def _still(self, rng: np.random.Generator) -> NDArray[np.float32]:
        paths = self._stills[rng.integers(len(self._stills))]
        path = paths[rng.integers(len(paths))]
        picture = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
        if picture is None:
            raise SparsecamError(f"{path} is not a picture")
        return picture.astype(np.float32)

    def _moved_still(self, rng: np.random.Generator, frames: int, side: int) -> Clip:
        """A panning, zooming background, often with a pasted object that moves on its own."""
        clip = _moving_view(self._still(rng), rng, frames, side, pace=rng.choice([0, 0.4, 1.5]))
        if frames > 1 and rng.random() < 0.7:
            texture = self._still(rng)
            outline = cv2.resize(
                rng.random((6, 6), np.float32), (96, 96), None, 0, 0, cv2.INTER_CUBIC
            )
            shape = cv2.resize(outline, texture.shape[::-1]) > 0.6
            layers = _moving_view(np.dstack([texture, shape]), rng, frames, side, pace=1.5)
            clip += layers[..., 1].clip(0, 1) * (layers[..., 0] - clip)
        if frames > 1:
            clip += rng.standard_normal(clip.shape, np.float32) * rng.choice([0, 0.7, 2])
        return clip.round().clip(0, 255).astype(np.uint8)


def _moving_view(
    picture: NDArray[np.float32], rng: np.random.Generator, frames: int, side: int, pace: float
) -> NDArray[np.float32]:
    centre = picture.shape[1::-1] * rng.uniform(0.2, 0.8, 2) // SOURCE_GRID * SOURCE_GRID
    velocity, pull = rng.normal(0, pace, 2), rng.normal(0, pace / 10, 2)
    turn = rng.normal(0, pace / 300, (2, 2))
    views = []
    for time in range(frames):
        linear = np.eye(2) + turn * time
        offset = centre + velocity * time + pull * time**2 / 2 - linear @ (side / 2, side / 2)
        flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        view = np.column_stack([linear, offset])
        views.append(cv2.warpAffine(picture, view, (side, side), None, flags, cv2.BORDER_REFLECT))
    return np.stack(views)
