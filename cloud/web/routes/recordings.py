"""What a player needs to know of a recording."""

from itertools import islice

from fastapi import APIRouter
from pydantic import BaseModel, Field

from cloud.web.products import undecodable
from cloud.web.routes.shared import Frame, Offset, RecordingId, TheSite, footage_of, offset_us
from cloud.web.stills import aspect
from protocol.codec.layout import Layout
from protocol.sensing.operators import operator_from_bytes

router = APIRouter(prefix="/api/recordings/{recording}", tags=["recordings"])

MAX_FRAMES = 1000


class Part(BaseModel):
    start: float
    end: float = Field(description="The offset at which to ask for the next part.")
    video: str = Field(description="The path of an MP4 with no boxes, whose time 0 is `start`.")
    stored: bool = Field(description="If not, the video is reconstructed when it is fetched.")
    aspect: float
    omp_is_linear: bool = Field(description="Complete measurements leave OMP nothing to solve.")


@router.get("/frames")
def frames(site: TheSite, recording: RecordingId, start: Offset, end: Offset) -> list[Frame]:
    """Times and objects of the frames that can be decoded; the first 1000 at most."""
    with footage_of(site, recording) as footage:
        found = islice(footage.noted_between(offset_us(start), offset_us(end)), MAX_FRAMES)
        return [Frame.of(frame.notes, frame.format) for frame in found]


@router.get("/part")
def part(site: TheSite, recording: RecordingId, offset: Offset = 0) -> Part:
    """The piece of video that shows at this offset, or else the next one."""
    with footage_of(site, recording) as footage:
        if (found := footage.part_at(offset_us(offset))) is None:
            raise undecodable()
    hello, form = footage.recording.hello, found.first.format
    first_us, last_us = found.first.notes.time_us, found.last.notes.time_us
    name = f"clip.mp4?start={first_us / 1e6:.6f}&end={(last_us + 1) / 1e6:.6f}"
    if found.video:
        name = f"videos/{found.video.first_frame}.mp4"
    layout = Layout(form, operator_from_bytes(hello.operator or b""), hello.schedule)
    return Part(
        start=first_us / 1e6,
        end=(last_us + hello.frame_interval_us) / 1e6,
        video=f"/api/recordings/{recording}/{name}",
        stored=found.video is not None,
        aspect=aspect(form),
        omp_is_linear=layout.complete,
    )
