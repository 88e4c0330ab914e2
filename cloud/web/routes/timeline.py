"""What a camera has for a stretch of time."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query
from pydantic import BaseModel, Field

from cloud.store import Reason, Recording, StoreReader
from cloud.store.clocks import Clock
from cloud.store.gaps import EXPLANATIONS
from cloud.store.overview import extents, occupied_bins, recordings_between
from cloud.web.routes.shared import Moment, TheSite, moment_us

router = APIRouter(prefix="/api", tags=["timeline"])

MAX_BINS = 500
MAX_RECORDINGS = 300
GAP_PLACES = 400  # shared among the recordings
FEWEST_GAP_PLACES = 4


class Gap(BaseModel):
    reason: Reason
    explanation: str
    frames: int = Field(description="Missing; 0 where nobody could count them.")
    since: float
    until: float


class Span(BaseModel):
    id: str
    since: float
    until: float
    clock: Clock
    ended: bool
    gaps: list[Gap]


class Timeline(BaseModel):
    since: float
    until: float
    bins: int
    recordings: list[Span]
    objects: dict[str, list[int]] = Field(description="For each class, the bins that have any.")
    complete: bool = Field(description="False if recordings or gaps were too many to list.")


@router.get("/timeline")
def timeline(
    site: TheSite,
    camera: str,
    since: Moment = None,
    until: Moment = None,
    bins: Annotated[int, Query(ge=1, le=MAX_BINS)] = 200,
) -> Timeline:
    """Recordings, gaps and objects; by default, of all that the camera has."""
    with site.store() as store, store.snapshot():
        if (extent := extents(store.db, camera).get(camera)) is None:
            raise HTTPException(404, "the store holds no recording from this camera")
        newest = store.newest_recording(camera)
        last_frame_us = newest.hello.frame_interval_us if newest else 1
        from_us = moment_us(since, extent.from_us)
        until_us = moment_us(until, max(extent.until_us + last_frame_us, from_us + 1))
        if until_us <= from_us:
            raise HTTPException(422, "`until` must be later than `since`")
        found = recordings_between(store.db, camera, from_us, until_us, MAX_RECORDINGS + 1)
        spans = [
            _span(store, store.recording(number), from_us, until_us, max(1, len(found)))
            for number in reversed(found[:MAX_RECORDINGS])
        ]
        return Timeline(
            since=from_us / 1e6,
            until=until_us / 1e6,
            bins=bins,
            recordings=[span for span, _ in spans],
            objects=occupied_bins(store.db, camera, from_us, until_us, bins),
            complete=len(found) <= MAX_RECORDINGS and all(complete for _, complete in spans),
        )


def _span(
    store: StoreReader, recording: Recording, from_us: int, until_us: int, among: int
) -> tuple[Span, bool]:
    start_us = recording.started_us
    places = max(FEWEST_GAP_PLACES, GAP_PLACES // among)
    gaps, complete = store.some_gaps(recording, from_us - start_us, until_us - start_us, places)
    span = Span(
        id=recording.hello.recording.hex(),
        since=start_us / 1e6,
        until=(start_us + store.duration_us(recording)) / 1e6,
        clock=recording.clock,
        ended=store.has_ended(recording),
        gaps=[
            Gap(
                reason=gap.reason,
                explanation=EXPLANATIONS[gap.reason],
                frames=gap.frames,
                since=(start_us + gap.from_us) / 1e6,
                until=(start_us + gap.until_us) / 1e6,
            )
            for gap in gaps
        ],
    )
    return span, complete
