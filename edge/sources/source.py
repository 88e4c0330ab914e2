"""What every kind of source offers."""

from __future__ import annotations

import logging
from collections.abc import Generator, Iterator
from typing import Protocol

from protocol.errors import SparsecamError
from protocol.pictures import MAX_INTERVAL_US, Frame

DEFAULT_INTERVAL_US = 40_000  # 25 fps, as FFmpeg assumes where a source states no rate

log = logging.getLogger(__name__)


class Reader(Protocol):
    """Decodes one kind of source."""

    frame_count: int | None
    frame_interval_us: int

    @property
    def damage(self) -> str | None:
        """What could not be read so far."""

    def frames(self) -> Generator[Frame, None, None]: ...

    def close(self) -> None: ...


class Source:
    """Upright frames whose times start at 0 and rise strictly. A context manager, iterable once.

    `frame_count` is an estimate and `frame_interval_us` is nominal: trust each frame's own time.
    `damage` says what was cut off or undecodable, and is complete once the frames have ended.
    A `live` source paces itself and never ends on its own; its `state` may be read from any thread.
    """

    live = False
    state = "streaming"  # or "connecting" or "stalled"
    problem: str | None = None  # why a live camera is not streaming, fit to be shown

    def __init__(self, name: str, reader: Reader) -> None:
        self.frame_count = reader.frame_count
        self.frame_interval_us = min(reader.frame_interval_us, MAX_INTERVAL_US)
        self._name = name
        self._reader = reader
        self._frames = reader.frames()
        self._damage_logged = False
        try:
            # Decoding one frame now makes a useless source fail before anything else starts.
            self._first = next(self._frames, None)
            if self._first is None:
                raise SparsecamError(f"{name} has no frame that can be decoded")
        except BaseException:
            reader.close()
            raise

    @property
    def damage(self) -> str | None:
        return self._reader.damage

    def __iter__(self) -> Iterator[Frame]:
        first, self._first = self._first, None
        if first is not None:
            yield first
        for frame in self._frames:  # noqa: UP028 (`yield from` would end them at a caller's break)
            yield frame
        self._log_damage()

    def interrupt(self) -> None:
        """From any thread: ends a wait for a live camera's next frame, and the iteration."""

    def close(self) -> None:
        self._frames.close()
        self._reader.close()
        self._log_damage()

    def __enter__(self) -> Source:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _log_damage(self) -> None:
        if self.damage and not self._damage_logged:
            self._damage_logged = True
            log.warning("%s: %s", self._name, self.damage)
