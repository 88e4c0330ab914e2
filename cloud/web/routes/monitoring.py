"""Health, status and Prometheus metrics."""

import shutil
import sqlite3
from collections.abc import Iterator
from typing import Literal

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import GaugeMetricFamily, InfoMetricFamily, Metric
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.registry import Collector
from pydantic import BaseModel, Field

from cloud.options import DecoderName
from cloud.store.overview import totals
from cloud.web.routes.cameras import Camera, describe_cameras
from cloud.web.routes.shared import TheSite
from cloud.web.site import Site
from protocol.errors import SparsecamError

router = APIRouter(tags=["monitoring"])

_STORE_ERRORS = (SparsecamError, sqlite3.Error, OSError)
_CAMERA_GAUGES = {
    "connected": ("Whether its link is up.", lambda c: c.link == "connected"),
    "streaming": ("Whether its source gives frames.", lambda c: c.source == "streaming"),
    "bits_per_second": ("On its link.", lambda c: c.bits_per_s),
    "lag_seconds": ("From its spool to the acknowledgement.", lambda c: c.lag_s),
    "spool_bytes": ("Undelivered on its edge.", lambda c: c.spool_bytes),
    "last_heard_timestamp_seconds": ("Its last status.", lambda c: c.last_heard),
    "newest_frame_timestamp_seconds": ("Its newest stored frame.", lambda c: c.until),
    "recordings": ("In the store.", lambda c: c.recordings),
}


class Health(BaseModel):
    status: Literal["ok", "not storing", "unreadable"]


class Status(BaseModel):
    decoder: DecoderName
    backend: str | None = Field(description="The decoder's; null until something has needed it.")
    storing_trouble: str | None = Field(description="Why the cloud cannot write to its store.")
    free_bytes: int


@router.get("/healthz", responses={503: {"model": Health}})
def health(site: TheSite, response: Response) -> Health:
    """503 if the store cannot be read. It needs no token."""
    try:
        with site.store() as store:
            store.labels()
    except _STORE_ERRORS:
        response.status_code = 503
        return Health(status="unreadable")
    return Health(status="not storing" if site.storing_trouble else "ok")


@router.get("/api/status")
def status(site: TheSite) -> Status:
    """What reconstructs, and whether the cloud can store."""
    return Status(
        decoder=site.decoder,
        backend=site.backend_name,
        storing_trouble=site.storing_trouble,
        free_bytes=shutil.disk_usage(site.folder).free,
    )


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(site: TheSite) -> Response:
    """For Prometheus."""
    registry = CollectorRegistry()
    registry.register(_Metrics(site))
    ProcessCollector(namespace="sparsecam", registry=registry)
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)


class _Metrics(Collector):
    def __init__(self, site: Site) -> None:
        self._site = site

    def collect(self) -> Iterator[Metric]:
        site, shops = self._site, (self._site.stills, self._site.videos)
        decoder = {"decoder": site.decoder.value, "backend": site.backend_name or ""}
        yield InfoMetricFamily("sparsecam_decoder", "What reconstructs.", decoder)
        yield _gauge("store_write_failing", "Whether it cannot store.", bool(site.storing_trouble))
        yield _gauge("viewer_jobs", "Waiting or running.", sum(s.waiting for s in shops))
        yield _gauge("viewer_cache_bytes", "Made on demand.", sum(s.kept_bytes for s in shops))
        try:
            of_store = list(self._of_store())
        except _STORE_ERRORS:
            of_store = []
        yield _gauge("store_readable", "If not, its metrics are left out.", bool(of_store))
        yield from of_store

    def _of_store(self) -> Iterator[Metric]:
        with self._site.store() as store:
            segment_bytes, video_bytes, unrendered = totals(store.db)
            yield from _of_cameras(describe_cameras(store))
        yield _gauge("store_segment_bytes", "Of measurements.", segment_bytes)
        yield _gauge("store_video_bytes", "Of MP4s.", video_bytes)
        yield _gauge("store_unrendered_recordings", "With frames in no MP4 yet.", unrendered)
        yield _gauge("store_free_bytes", "On its disk.", shutil.disk_usage(store.folder).free)


def _gauge(name: str, text: str, value: float) -> Metric:
    return GaugeMetricFamily(f"sparsecam_{name}", text, value)


def _of_cameras(cameras: list[Camera]) -> Iterator[Metric]:
    for name, (text, read) in _CAMERA_GAUGES.items():
        family = GaugeMetricFamily(f"sparsecam_camera_{name}", text, labels=["camera"])
        for camera in cameras:
            if (value := read(camera)) is not None:
                family.add_metric([camera.name], value)
        yield family
    info = InfoMetricFamily("sparsecam_camera", "What runs its detector.", labels=["camera"])
    for camera in cameras:
        info.add_metric([camera.name], {"detector_backend": camera.detector_backend or ""})
    yield info
