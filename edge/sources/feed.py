"""What each kind of live camera offers to the code that reconnects it and times its frames."""

from __future__ import annotations

from collections.abc import Callable, Generator
from dataclasses import dataclass
from threading import Event

from protocol.errors import SparsecamError
from protocol.pictures import Picture


@dataclass(frozen=True, eq=False)
class Shot:
    picture: Picture
    arrival_s: float  # by `time.monotonic`
    stamp_us: int | None = None  # by the camera's own clock, sound or not
    missed: int = 0  # frames before this one that there was no time to decode


# One connection to a camera, from opening to closing. It ends soon after the event is set.
Feed = Callable[[Event], Generator[Shot, None, None]]


class Unavailable(SparsecamError):
    """The camera gives no pictures now, and may later."""


class Denied(Unavailable):
    """The camera does not let us in, and waiting is unlikely to help."""
