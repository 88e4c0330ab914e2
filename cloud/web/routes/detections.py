"""Search, and the stream of what arrives."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from sqlite3 import Error as DatabaseError
from typing import Annotated

from fastapi import APIRouter, Request
from fastapi import Query as Parameter
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from cloud.store import Query, StoreReader
from cloud.store.clocks import Clock
from cloud.store.overview import identities
from cloud.store.search import Sighting
from cloud.store.tail import Tail
from cloud.web.routes.shared import BLANK_IS_NONE, Moment, Name, Object, Score, TheSite, moment_us
from protocol.errors import SparsecamError

router = APIRouter(prefix="/api", tags=["detections"])

MAX_PAGE = 1000
EVENTS_POLL_S, KEEP_ALIVE_S = 0.25, 15.0

Cursor = Annotated[
    Annotated[str, Field(pattern="^[0-9]{1,18}(-[0-9]{1,18}){3}$")] | None,
    BLANK_IS_NONE,
    Parameter(description="The `next` of the page before."),
]


class Detection(Object):
    camera: str
    time: float
    clock: Clock = Field(description="How far `time` can be trusted.")
    recording: str
    frame: int
    thumbnail: str = Field(description="The path of a JPEG.")


class Page(BaseModel):
    detections: list[Detection]
    next: str | None = Field(description="Null on the last page.")


class EventStream(StreamingResponse):
    media_type = "text/event-stream"


@router.get("/labels")
def labels(site: TheSite) -> list[str]:
    """The classes that have been detected."""
    with site.store() as store:
        return store.labels()


@router.get("/detections")
def detections(
    site: TheSite,
    label: Name = None,
    camera: Name = None,
    since: Moment = None,
    until: Moment = None,
    score: Score = None,
    limit: Annotated[int, Parameter(ge=1, le=MAX_PAGE)] = 100,
    after: Cursor = None,
) -> Page:
    """Newest first, from `since` up to but not including `until`."""
    query = Query(label, camera, moment_us(since, 0), moment_us(until, 1 << 62), score or 0)
    position = None
    if after:
        at_us, recording, frame, place = map(int, after.split("-"))
        position = (at_us, recording, frame, place)
    with site.store() as store, store.snapshot():
        found = store.search(query, limit + 1, position)
        return Page(
            detections=_described(store, found[:limit]),
            next="-".join(map(str, found[limit - 1].position)) if len(found) > limit else None,
        )


@router.get("/events", response_class=EventStream)
async def events(
    request: Request, site: TheSite, label: Name = None, camera: Name = None, score: Score = None
) -> EventStream:
    """Server-sent events named `detection`, one for each that is stored from now on.

    They are read from the store as the client takes them, so a slow one misses none.
    """
    query = Query(label, camera, min_score=score or 0)

    def begin() -> Tail:
        with site.store() as store, store.snapshot():
            return Tail(store.db, query)

    def read(tail: Tail) -> tuple[str, bool]:
        with (
            suppress(SparsecamError, DatabaseError),  # the next turn finds the same detections
            site.store() as store,
            store.snapshot(),
        ):
            found = _described(store, tail.read(store.db))
            lines = (f"event: detection\ndata: {one.model_dump_json()}\n\n" for one in found)
            return "".join(lines), tail.is_behind
        return "", False

    async def stream(tail: Tail) -> AsyncIterator[str]:
        sent_s = -KEEP_ALIVE_S
        while not await request.is_disconnected():
            text, is_behind = await run_in_threadpool(read, tail)
            if text or time.monotonic() - sent_s >= KEEP_ALIVE_S:
                yield text or ":\n\n"
                sent_s = time.monotonic()
            await asyncio.sleep(0 if is_behind else EVENTS_POLL_S)

    return EventStream(stream(await run_in_threadpool(begin)), headers={"x-accel-buffering": "no"})


def _described(store: StoreReader, sightings: list[Sighting]) -> list[Detection]:
    known = identities(store.db, {found.recording for found in sightings})
    return [
        Detection(
            label=found.label,
            score=found.score,
            box=list(found.box),
            camera=found.camera,
            time=found.at_us / 1e6,
            clock=clock,
            recording=token.hex(),
            frame=found.frame,
            thumbnail=f"/api/recordings/{token.hex()}/frames/{found.frame}/{found.place}.jpg",
        )
        for found in sightings
        for token, clock in [known[found.recording]]
    ]
