"""Answers of the HTTP API on a large store: a month of eight cameras."""

from __future__ import annotations

import sqlite3
import statistics
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.rows import Row
from benchmarks.setup import Setup
from cloud.options import DecoderName
from cloud.store import StoreWriter, schema
from cloud.web.listener import listen
from cloud.web.options import HttpOptions
from cloud.web.server import serving
from cloud.web.site import Site
from edge.options import EdgeOptions
from edge.rate import plan_rate
from protocol.errors import SparsecamError

DETECTIONS = 10_000_000
CAMERAS, LABELS = 8, 20
START_S, SPAN_S = 1_750_000_000, 30 * 86_400
INTERVAL_US = 100_000
REPEATS = 11

_COUNT = "WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < :count)"
# Evenly spread in time. Low labels are common and high ones rare, with scores from 0.3 up.
_DETECTIONS = f"""
{_COUNT}, drawn AS (
    SELECT i * :frames / :count AS frame, i, (i * 7919 % 1009) / 1009.0 AS kind,
        0.3 + (i * 104729 % 701) / 1001.0 AS score FROM n)
INSERT INTO detections SELECT :id, frame, i % 1000, :id,
    1 + CAST({LABELS} * kind * kind * kind AS INT), CAST(score * {schema.SCORE_BANDS} AS INT),
    {START_S}000000 + frame * {INTERVAL_US}, score, 1, 2, 30, 40
FROM drawn
"""
# The worst camera for a timeline: it drops a frame from every chunk.
_CHUNKS = f"""
{_COUNT} INSERT INTO chunks SELECT 1, i + 1, i % 3 = 0, i * 20, i * 20 + 20, 19,
    i * 20 * {INTERVAL_US}, (i * 20 + 19) * {INTERVAL_US}, 0, 1, i, 1, 0 FROM n
"""


def build_store(folder: Path, detections: int, span_s: int = SPAN_S) -> None:
    """Its index alone, filled by SQL: sending this much through a cloud would take hours."""
    plan, frames = plan_rate(EdgeOptions()), span_s * 1_000_000 // INTERVAL_US
    with StoreWriter(folder) as writer:
        for camera in range(CAMERAS):
            hello = plan.hello(f"camera{camera}", INTERVAL_US, ())
            hello = replace(hello, started_us=START_S * 1_000_000)
            writer.add(hello, [hello])
    with closing(sqlite3.connect(folder / schema.FILE_NAME, isolation_level=None)) as db:
        db.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        put_off = db.execute(
            "SELECT type, name, sql FROM sqlite_master "
            "WHERE tbl_name IN ('detections', 'chunks') AND type != 'table' AND sql NOT NULL"
        ).fetchall()
        for kind, name, _ in put_off:
            db.execute(f"DROP {kind} {name}")
        db.executemany(
            "INSERT INTO labels (name) VALUES (?)", [(f"class{n}",) for n in range(LABELS)]
        )
        for number in range(1, CAMERAS + 1):
            db.execute(
                _DETECTIONS, {"id": number, "count": detections // CAMERAS, "frames": frames}
            )
        db.execute(_CHUNKS, {"count": frames // 20})
        for *_, sql in put_off:
            db.execute(sql)
        db.execute("INSERT INTO sightings SELECT DISTINCT camera, label, band FROM detections")
        db.execute("PRAGMA journal_mode = WAL")


def _paths() -> dict[str, str]:
    day = f"since={START_S + SPAN_S // 2}&until={START_S + SPAN_S // 2 + 86_400}"
    return {
        "newest": "/api/detections",
        "class": "/api/detections?label=class0",
        "rare-class-high-score": "/api/detections?label=class19&score=0.97",
        "camera-day": f"/api/detections?camera=camera3&{day}",
        "all-filters": f"/api/detections?label=class2&camera=camera3&score=0.62&{day}",
        "page-of-1000": "/api/detections?limit=1000",
        "timeline-month": "/api/timeline?camera=camera0",
        "timeline-day": f"/api/timeline?camera=camera0&{day}",
        "cameras": "/api/cameras",
        "metrics": "/metrics",
    }


def measure(setup: Setup, detections: int = DETECTIONS) -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        build_store(Path(folder), detections)
        site = Site(Path(folder), setup.decoding(DecoderName.none), setup.backend)
        with (
            site.store(),
            listen(HttpOptions("127.0.0.1:0")) as listener,
            serving(site, listener),
            closing(HTTPConnection(*listener.socket.getsockname())) as connection,
        ):
            headers = {"authorization": f"Bearer {listener.access.token}"}
            for case, path in _paths().items():
                seconds = [_seconds(connection, path, headers) for _ in range(REPEATS)]
                yield Row(f"{case}-median", statistics.median(seconds) * 1e3, "ms", "sqlite")
                yield Row(f"{case}-worst", max(seconds) * 1e3, "ms", "sqlite")


def _seconds(connection: HTTPConnection, path: str, headers: dict[str, str]) -> float:
    began_s = time.perf_counter()
    connection.request("GET", path, headers=headers)
    with connection.getresponse() as response:
        if (body := response.read()) and response.status != 200:
            raise SparsecamError(f"{path} answered {response.status}: {body.decode()}")
    return time.perf_counter() - began_s
