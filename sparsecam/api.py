"""The Python API. Frames are uint8 arrays: (H, W) grey or (H, W, 3) RGB."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from enum import Enum
from itertools import islice
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from cloud.decoders import open_decoder
from cloud.excerpts import When, choose_excerpts
from cloud.options import DecoderName, DecoderOptions
from cloud.player import Player
from cloud.reading import noted_frames, restored_frames
from cloud.store import StoreReader
from edge.options import EdgeOptions, Sensing
from edge.sources import open_source
from protocol.colour import from_rgb, to_rgb
from protocol.detections import Detections
from protocol.errors import SparsecamError
from protocol.pictures import Frame, Picture, PictureFormat
from sparsecam.blas import one_blas_thread, with_one_blas_thread
from sparsecam.roundtrip import Stream
from trt_engines.backend import Backend

Pixels = NDArray[np.uint8]
Choice = TypeVar("Choice", bound=Enum)


def _choice(kind: type[Choice], name: str) -> Choice:
    try:
        return kind(name)
    except ValueError:
        raise SparsecamError(f"{name!r} is not one of {[each.value for each in kind]}") from None


def _picture(pixels: Pixels) -> Picture:
    pixels = np.array(pixels, order="C")  # a copy, as the caller may reuse its buffer
    if pixels.dtype != np.uint8 or pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,)):
        raise SparsecamError(
            f"a frame is uint8, (H, W) or (H, W, 3), not {pixels.dtype} {pixels.shape}; "
            "give a single picture as [picture]"
        )
    if pixels.ndim == 3:
        return from_rgb(pixels)
    height, width = pixels.shape
    return Picture(PictureFormat(width, height, gray=True, full_range=True), (pixels,))


def _pixels(picture: Picture) -> Pixels:
    return picture.planes[0].copy() if picture.format.gray else to_rgb(picture)


def _stacked(pictures: Iterable[Picture]) -> Pixels:
    """One array that grows in place, as a list and its stack would take twice the memory."""
    frames = map(_pixels, pictures)
    if (first := next(frames, None)) is None:
        raise SparsecamError("there is no frame")
    data = bytearray(first.data)
    for frame in frames:
        if frame.shape != first.shape:
            raise SparsecamError(f"the frames are not of one size: {[first.shape, frame.shape]}")
        data += frame.data
    return np.frombuffer(data, np.uint8).reshape(-1, *first.shape)


def _decoding(decoder: str, weights: str | Path | None, best: bool) -> DecoderOptions:
    if decoder == DecoderName.none:
        raise SparsecamError("the decoder 'none' gives no pictures")
    return DecoderOptions(_choice(DecoderName, decoder), Path(weights) if weights else None, best)


def read_frames(source: str | Path, limit: int | None = None, *, gray: bool = False) -> Pixels:
    """The upright frames of anything that `--source` takes. A camera needs a `limit`."""
    with open_source(str(source), gray=gray) as frames:
        if frames.live and limit is None:
            raise SparsecamError("a camera never ends: give a limit")
        return _stacked(frame.picture for frame in islice(frames, limit))


def sense(
    frames: Iterable[Pixels],
    *,
    quality: int | None = None,
    bitrate: str | None = None,
    cr: int | None = None,
    rate: float | None = None,
    sensing: str = "learned",
    operator: str | Path | None = None,
    noise_snr: float | None = None,
    fps: float = 25,
) -> Stream:
    """What an edge with no detector sends for `frames`. The options are those of `edge`."""
    if isinstance(frames, np.ndarray) and frames.ndim == 3 and frames.shape[2] == 3:
        raise SparsecamError("this looks like one RGB picture: give it as [picture]")
    if not 0.01 <= fps <= 10_000:
        raise SparsecamError(f"fps must be from 0.01 to 10,000, not {fps}")
    options = EdgeOptions(
        quality=quality,
        bitrate=bitrate,
        cr=cr,
        rate=rate,
        sensing=_choice(Sensing, sensing),
        operator=str(operator) if operator else None,
        noise_snr=noise_snr,
    )
    interval_us = round(1e6 / fps)
    timed = (Frame(_picture(pixels), index * interval_us) for index, pixels in enumerate(frames))
    stream = Stream(timed, options, interval_us)
    if not stream.chunks:
        raise SparsecamError("there is no frame to sense")
    return stream


def measurements(stream: Stream) -> list[NDArray[np.float32]]:
    """For each frame, (blocks, count): `stream.operator.matrix(count)` times each block of luma.

    Blocks are in row order, with 128 taken from each pixel. The values have been quantised.
    """
    if stream.hello.schedule.adaptive:
        raise SparsecamError("only a stream with cr= or rate= has a fixed set of measurements")
    return [frame.planes[0].values.copy() for frame in stream.measured()]


def reconstruct(
    stream: Stream,
    decoder: str = "csvideonet",
    *,
    best: bool = False,
    weights: str | Path | None = None,
    backend: str = "auto",
) -> Pixels:
    """The frames, as one array of the kind that was sensed."""
    options = _decoding(decoder, weights, best)
    with one_blas_thread, closing(open_decoder(options, _choice(Backend, backend))) as opened:
        return _stacked(stream.restore(opened))


@dataclass(frozen=True, eq=False)
class StoredFrame:
    """`number` and `time`, in seconds, start at 0 as in an export."""

    number: int
    time: float
    detections: Detections
    pixels: Pixels | None = None


class Store:
    """Reads a store, also while a cloud writes to it. `since` and `until` are as in `export`."""

    def __init__(self, folder: str | Path) -> None:
        self._folder = Path(folder)
        self.cameras()

    def cameras(self) -> list[str]:
        with StoreReader(self._folder) as store:
            return store.cameras()

    def detections(
        self, camera: str | None = None, *, since: When | None = None, until: When | None = None
    ) -> Iterator[StoredFrame]:
        """Each frame without its pixels, which is far quicker."""
        with StoreReader(self._folder) as store:
            for frame in noted_frames(store, choose_excerpts(store, camera, None, since, until)):
                yield StoredFrame(
                    frame.notes.index, frame.notes.time_us / 1e6, frame.notes.detections
                )

    def frames(
        self,
        camera: str | None = None,
        *,
        since: When | None = None,
        until: When | None = None,
        decoder: str = "csvideonet",
        best: bool = False,
        weights: str | Path | None = None,
        backend: str = "auto",
    ) -> Iterator[StoredFrame]:
        player = Player(_decoding(decoder, weights, best), _choice(Backend, backend))
        with StoreReader(self._folder) as store, closing(player):
            excerpts = choose_excerpts(store, camera, None, since, until)
            restored = with_one_blas_thread(restored_frames(store, excerpts, player))
            for frame in filter(None, restored):
                notes, pixels = frame.notes, _pixels(frame.picture)
                yield StoredFrame(notes.index, notes.time_us / 1e6, notes.detections, pixels)
