"""Decodes a live stream that FFmpeg has opened."""

from __future__ import annotations

import time
from collections.abc import Generator, Iterable, Iterator
from threading import Event

import av
from av.container import InputContainer
from av.format import Flags

from edge.sources.feed import Shot, Unavailable
from edge.sources.tracks import VideoTrack
from protocol.errors import SparsecamError
from protocol.stages import in_background

# FFmpeg would otherwise hold back the first seconds to study them.
QUICK_START = {"analyzeduration": "300000", "fpsprobesize": "0"}
MAX_DECODING_LAG_S = 1.0
_MAX_PACKETS_WAITING = 256
_MAX_UNDECODED_S = 60  # longer than cameras go between key frames

Arrival = tuple[av.Packet, float]


def stream_shots(
    container: InputContainer, name: str, gray: bool, timeout_s: float, stop: Event
) -> Generator[Shot, None, None]:
    try:
        track = VideoTrack(container, name, gray)
        # FFmpeg stamps these as if they ran at 25 fps.
        stamped = not container.format.flags & Flags.no_timestamps.value  # type: ignore[operator]
        # Receiving has its own thread, so that slow decoding shows as packets that have waited.
        arriving = _arrivals(container, track.stream.index, timeout_s, stop)
        with in_background(arriving, _MAX_PACKETS_WAITING) as arrivals:
            yield from _decoded(arrivals, track, stamped, name)
        return
    except av.FFmpegError as error:
        problem = f"{name} broke off ({error.strerror})"
    except SparsecamError as error:
        problem = str(error)
    raise Unavailable(problem)  # out here, because FFmpeg's error holds the whole URL


def _arrivals(
    container: InputContainer, index: int, timeout_s: float, stop: Event
) -> Generator[Arrival, None, None]:
    last_s = time.monotonic()
    for packet in container.demux():
        # Sound alone keeps FFmpeg's timeout from running out. When it does run out, FFmpeg hands
        # over the frame that its parser held back, which is no sign of life.
        if stop.is_set() or time.monotonic() - last_s > timeout_s:
            return
        if packet.size and packet.stream_index == index:
            yield packet, time.monotonic()
            last_s = time.monotonic()


def _decoded(
    arrivals: Iterable[Arrival], track: VideoTrack, stamped: bool, name: str
) -> Iterator[Shot]:
    started = in_step = False
    first = True
    missed, decoded_s = 0, time.monotonic()
    for packet, arrival_s in arrivals:
        if arrival_s - decoded_s > _MAX_UNDECODED_S:
            raise Unavailable(f"{name} sends video that does not decode")
        late = time.monotonic() - arrival_s > MAX_DECODING_LAG_S
        in_step = not late and (in_step or packet.is_keyframe)
        if not in_step:
            missed += started
            continue
        started = True
        try:
            frames = track.stream.decode(packet)
        except av.FFmpegError:
            missed += 1
            continue
        for frame in frames:
            stamp_us = track.stamp_us(frame) if stamped else None
            # RTSP leaves a connection's first frame unstamped, so it cannot be placed in time.
            unplaceable, first = first and stamped and stamp_us is None, False
            if unplaceable:
                continue
            yield Shot(track.picture(frame), arrival_s, stamp_us, missed)
            missed, decoded_s = 0, arrival_s
