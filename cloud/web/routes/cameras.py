"""Cameras, and what they see now."""

import asyncio
import time
from base64 import b64encode
from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Query, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from cloud.store import CameraState, Recording, StoreReader
from cloud.store.overview import Extent, extents
from cloud.web import products
from cloud.web.footage import Footage, Noted
from cloud.web.live import Shown
from cloud.web.routes.shared import Frame, TheSite
from cloud.web.routes.waiting import POLL_S, attend
from cloud.web.site import Site
from cloud.web.stills import tile_jpeg

router = APIRouter(prefix="/api", tags=["cameras"])

MAX_WATCHED = 64
LIVE_WAIT_S = 1.0


class Camera(BaseModel):
    """`source`, `bits_per_s` and `lag_s` are null unless the link is connected."""

    name: str
    link: Literal["connected", "lost", "ended"] = Field(
        description="`lost` after 8 s of silence; `ended` once its edge has finished in order."
    )
    source: Literal["connecting", "streaming", "stalled"] | None
    bits_per_s: int | None
    lag_s: float | None = Field(description="From the edge's spool to the acknowledgement.")
    spool_bytes: int | None = Field(description="Undelivered when it was last heard.")
    detector_backend: str | None
    last_heard: float | None
    recordings: int
    since: float | None = Field(description="The start of its first recording.")
    until: float | None = Field(description="Its newest frame.")


class Shot(Frame):
    camera: str
    recording: str
    time: float
    picture: str = Field(description="A JPEG, as a data URL.")


class Shots(BaseModel):
    shots: list[Shot]
    after: int = Field(description="For the next request.")


def describe_cameras(store: StoreReader) -> list[Camera]:
    known = extents(store.db)
    return [_camera(store, state, known.get(state.name)) for state in store.camera_states()]


def _camera(store: StoreReader, state: CameraState, extent: Extent | None) -> Camera:
    status = state.status
    ended = store.token_has_ended(status.recording) if status else not extent or extent.ended
    current = status if state.is_connected and not ended else None
    return Camera(
        name=state.name,
        link="ended" if ended else "connected" if current else "lost",
        source=current.source if current else None,
        bits_per_s=current.bits_per_s if current else None,
        lag_s=current.lag_us / 1e6 if current else None,
        spool_bytes=status.spool_bytes if status and not ended else None,
        detector_backend=status.backend if status else None,
        last_heard=state.heard_us / 1e6 if state.heard_us else None,
        recordings=extent.recordings if extent else 0,
        since=extent.from_us / 1e6 if extent else None,
        until=extent.until_us / 1e6 if extent else None,
    )


@router.get("/cameras")
def cameras(site: TheSite) -> list[Camera]:
    """Every camera that has ever reported, by name."""
    with site.store() as store:
        return describe_cameras(store)


@router.get("/live")
async def live(
    site: TheSite,
    camera: Annotated[list[str], Query(max_length=MAX_WATCHED)],
    after: Annotated[int, Query(ge=0)] = 0,
) -> Shots:
    """These cameras' newest frames, if newer than `after`. Waits up to a second for one."""
    deadline_s = time.monotonic() + LIVE_WAIT_S
    while not (found := site.live.newer(camera, after)) and time.monotonic() < deadline_s:
        await asyncio.sleep(POLL_S)
    shots = await run_in_threadpool(lambda: [_live_shot(shown) for shown in found])
    return Shots(shots=shots, after=max((shown.serial for shown in found), default=after))


@router.get("/poster")
async def poster(request: Request, site: TheSite, camera: str) -> Shot:
    """A camera's newest stored key frame."""
    recording, noted = await run_in_threadpool(_newest_key, site, camera)
    index = noted.notes.index
    make = partial(products.preview, recording=recording, index=index, encode=tile_jpeg)
    job = await attend(request, site.stills, (recording.hello.recording, index), make)
    return _shot(recording, noted, job.outcome if isinstance(job.outcome, bytes) else b"")


def _newest_key(site: Site, camera: str) -> tuple[Recording, Noted]:
    with site.store() as store:
        recording = store.newest_recording(camera)
        key = recording and store.key_entry(recording)
        if recording and key:
            for noted in Footage(store, recording).noted(key.first_frame, key.end_frame):
                return recording, noted
    raise HTTPException(404, "the store holds no picture from this camera")


def _live_shot(shown: Shown) -> Shot:
    return _shot(shown.recording, Noted(shown.frame.notes, shown.frame.picture.format), shown.jpeg)


def _shot(recording: Recording, noted: Noted, jpeg: bytes) -> Shot:
    return Shot(
        **dict(Frame.of(noted.notes, noted.format)),
        camera=recording.hello.camera,
        recording=recording.hello.recording.hex(),
        time=(recording.started_us + noted.notes.time_us) / 1e6,
        picture=f"data:image/jpeg;base64,{b64encode(jpeg).decode()}",
    )
