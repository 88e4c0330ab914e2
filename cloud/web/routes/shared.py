"""Parameters and models that several routes have."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta, timezone
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Path, Query, Request
from pydantic import AwareDatetime, BaseModel, BeforeValidator, Field

from cloud.web.footage import Footage
from cloud.web.site import Site
from cloud.web.stills import aspect
from protocol.chunks import FrameNotes
from protocol.pictures import PictureFormat

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)


async def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


def _plus_restored(text: Any) -> Any:
    """The + of a time zone arrives as a space unless it was escaped."""
    return f"{text[:-6]}+{text[-5:]}" if text and text[-6:-5] == " " and len(text) > 16 else text


BLANK_IS_NONE = BeforeValidator(lambda text: text or None)

TheSite = Annotated[Site, Depends(_site)]
Name = Annotated[str | None, BLANK_IS_NONE, Query(description="Exactly; empty for any.")]
Score = Annotated[
    Annotated[float, Field(ge=0, le=1)] | None, BLANK_IS_NONE, Query(description="At least this.")
]
Moment = Annotated[
    AwareDatetime | None,
    BeforeValidator(_plus_restored),
    BLANK_IS_NONE,
    Query(description="Seconds since 1970, or like 2027-01-31T18:00:00Z."),
]
Offset = Annotated[float, Query(ge=0, le=1e11, description="Seconds since the recording began.")]
RecordingId = Annotated[str, Path(pattern="^[0-9a-f]{16}$")]
FrameNumber = Annotated[int, Path(ge=0, le=1 << 56)]


def moment_us(moment: datetime | None, default: int) -> int:
    return default if moment is None else (moment - _EPOCH) // timedelta(microseconds=1)


def offset_us(offset: float) -> int:
    return round(offset * 1e6)


@contextmanager
def footage_of(site: Site, recording: str) -> Iterator[Footage]:
    with site.store() as store:
        if (found := store.recording_with(bytes.fromhex(recording))) is None:
            raise HTTPException(404, "the store holds no such recording")
        yield Footage(store, found)


class Object(BaseModel):
    label: str
    score: float
    box: list[float] = Field(description="x1, y1, x2, y2 in pixels of the upright picture.")


class Frame(BaseModel):
    frame: int
    offset: float
    width: int
    height: int
    aspect: float = Field(description="Width to height as shown; pixels need not be square.")
    objects: list[Object]

    @classmethod
    def of(cls, notes: FrameNotes, form: PictureFormat) -> "Frame":
        return cls(
            frame=notes.index,
            offset=notes.time_us / 1e6,
            width=form.width,
            height=form.height,
            aspect=aspect(form),
            objects=[Object(**found) for found in notes.detections.as_json()],
        )
