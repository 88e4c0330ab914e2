"""A recording's videos and pictures."""

import math
import re
from collections.abc import Callable, Hashable
from datetime import datetime, timezone
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse, JSONResponse

from cloud.options import DecoderName
from cloud.store import Recording
from cloud.store.overview import stored_between
from cloud.web import products
from cloud.web.footage import Footage, Noted
from cloud.web.routes.shared import FrameNumber, Offset, RecordingId, TheSite, footage_of, offset_us
from cloud.web.routes.waiting import attend
from cloud.web.site import Site
from cloud.web.stills import thumbnail_jpeg
from cloud.web.workshop import Steps, Tools, Workshop

router = APIRouter(prefix="/api/recordings/{recording}", tags=["media"])

MAX_CLIP_FRAMES = 20_000
MAX_CLIP_PIXELS = 20_000_000_000  # five minutes of 1080p
PROGRESS_EVERY_S = 0.4
_LAST_DATE_S = 253_402_214_400  # in the year 9999

Decoder = Annotated[
    Literal["csvideonet", "omp", "linear"] | None, Query(description="By default, the server's.")
]
Wait = Annotated[
    bool, Query(description="If false, answers 202 with the `progress` until it is ready.")
]


def _gives(media_type: str) -> dict[str, Any]:
    return {"response_class": Response, "responses": {200: {"content": {media_type: {}}}}}


@router.get("/videos/{first_frame}.mp4", **_gives("video/mp4"))
def stored_video(site: TheSite, recording: RecordingId, first_frame: FrameNumber) -> Response:
    """One of the store's own MP4s, as `part` names them. Takes Range requests."""
    with footage_of(site, recording) as footage:
        for video in footage.videos(first_frame, first_frame + 1):
            return FileResponse(video.path, media_type="video/mp4", stat_result=video.path.stat())
    raise HTTPException(404, "the store holds no such video")


@router.get("/clip.mp4", **_gives("video/mp4"))
async def clip(
    request: Request,
    site: TheSite,
    recording: RecordingId,
    start: Offset = 0,
    end: Offset = 1e11,
    boxes: bool = False,
    decoder: Decoder = None,
    wait: Wait = True,
) -> Response:
    """The frames from `start` up to `end`. `decoder` serves those that no stored MP4 holds."""

    def plan() -> tuple[Recording, range, int, str]:
        with footage_of(site, recording) as footage:
            return footage.recording, *_clip_plan(footage, offset_us(start), offset_us(end))

    found, frames, stored, name = await run_in_threadpool(plan)
    chosen = DecoderName(decoder or site.decoder)
    make = partial(products.clip, recording=found, frames=frames, decoder=chosen, boxes=boxes)
    key = (recording, frames, stored, chosen, boxes)  # `stored` changes when a hole is filled
    return await _answer(request, site.videos, key, make, wait, "video/mp4", name)


@router.get("/frames/{frame}.png", **_gives("image/png"))
async def still(
    request: Request,
    site: TheSite,
    recording: RecordingId,
    frame: FrameNumber,
    decoder: Decoder = None,
    wait: Wait = True,
) -> Response:
    """A frame exactly as the decoder gives it."""
    found, _ = await run_in_threadpool(_frame, site, recording, frame)
    chosen = DecoderName(decoder or site.decoder)
    make = partial(products.exact_still, recording=found, index=frame, decoder=chosen)
    return await _answer(request, site.videos, (recording, frame, chosen), make, wait, "image/png")


@router.get("/frames/{frame}/{place}.jpg", **_gives("image/jpeg"))
async def thumbnail(
    request: Request, site: TheSite, recording: RecordingId, frame: FrameNumber, place: FrameNumber
) -> Response:
    """One of a frame's objects, as a search names it."""
    found, noted = await run_in_threadpool(_frame, site, recording, frame)
    if place >= len(noted.notes.detections):
        raise HTTPException(404, "this frame has no such object")
    encode = partial(thumbnail_jpeg, box=noted.notes.detections.boxes[place].tolist())
    make = partial(products.preview, recording=found, index=frame, encode=encode)
    return await _answer(request, site.stills, (recording, frame, place), make, True, "image/jpeg")


def _frame(site: Site, recording: str, frame: int) -> tuple[Recording, Noted]:
    with footage_of(site, recording) as footage:
        if (noted := footage.frame(frame)) is None:
            raise products.undecodable()
        return footage.recording, noted


def _clip_plan(footage: Footage, from_us: int, until_us: int) -> tuple[range, int, str]:
    """Its frames, how many of them are stored, and its file name."""
    if (first := next(footage.noted_between(from_us, until_us), None)) is None:
        raise products.undecodable()
    recording, form = footage.recording, first.format
    most = min(MAX_CLIP_FRAMES, MAX_CLIP_PIXELS // (form.width * form.height))
    stored, last_us = stored_between(footage.store.db, recording.id, from_us, until_us, most + 1)
    if stored > most:
        raise HTTPException(
            422, f"a clip of this size takes {most} frames at most: `sparsecam export` takes any"
        )
    *_, last = first, *footage.noted_between(max(from_us, last_us), until_us)
    started_s = min((recording.started_us + first.notes.time_us) / 1e6, _LAST_DATE_S)
    started = datetime.fromtimestamp(started_s, timezone.utc)
    camera = re.sub(r"\W+", "-", recording.hello.camera).strip("-")[:50] or "camera"
    frames = range(first.notes.index, last.notes.index + 1)
    return frames, stored, f"{camera}-{started:%Y%m%dT%H%M%SZ}.mp4"


async def _answer(
    request: Request,
    workshop: Workshop,
    key: Hashable,
    make: Callable[[Tools], Steps],
    wait: bool,
    media_type: str,
    name: str | None = None,
) -> Response:
    job = await attend(request, workshop, key, make, math.inf if wait else PROGRESS_EVERY_S)
    if isinstance(path := job.outcome, Path):
        return FileResponse(path, media_type=media_type, filename=name, stat_result=path.stat())
    if job.outcome is None:
        return JSONResponse({"progress": job.progress}, 202)
    return Response(job.outcome, media_type=media_type)
