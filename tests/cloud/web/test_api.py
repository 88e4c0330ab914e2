import json
import sqlite3
from contextlib import closing
from dataclasses import replace
from itertools import islice

import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

from benchmarks import search
from benchmarks.setup import Setup
from cloud.store import Query, StoreReader, StoreWriter, tail
from protocol.messages import Loss
from tests.cloud.web.sites import ODD_NAME, START_S, home, served, walk
from tests.streams import status_of, store_messages
from trt_engines.backend import Backend


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    folder = store_messages(tmp_path_factory.mktemp("store"), walk())
    hello, *chunks, _ = walk(ODD_NAME)
    loss = Loss(hello.recording, 1 << 48, 30, 60, "spool_full")
    with StoreWriter(folder) as writer:
        hello = replace(hello, started_us=0)
        writer.add(hello, [hello, *chunks[:10], *chunks[20:], loss])
        writer.note(status_of(hello, backend="onnxruntime", bits_per_s=9000, lag_us=250_000))
    with served(folder) as client:
        yield client


def test_cameras_and_metrics_name_links_and_back_ends(api, monkeypatch):
    monkeypatch.setattr("cloud.store.reader.LINK_DOWN_AFTER_US", 1 << 50)
    odd, gate = api.get("/api/cameras").json()
    assert (gate["link"], gate["since"], gate["until"]) == ("ended", START_S, START_S + 12.9)
    assert (odd["name"], odd["link"], odd["lag_s"]) == (ODD_NAME, "connected", 0.25)
    families = text_string_to_metric_families(api.get("/metrics").text)
    samples = {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}
    assert all(name.startswith("sparsecam_") for name, *_ in samples)
    assert samples["sparsecam_camera_bits_per_second", ODD_NAME] == 9000
    assert samples["sparsecam_camera_info", ODD_NAME, "onnxruntime"] == 1
    monkeypatch.setattr("cloud.store.reader.LINK_DOWN_AFTER_US", 0)
    odd, _ = api.get("/api/cameras").json()
    assert (odd["link"], odd["bits_per_s"]) == ("lost", None)


def test_the_pages_of_a_search_hold_each_match_once(api):
    asked = {"label": "person", "camera": "gate", "score": 0.6, "limit": 7, "after": ""}
    asked |= {"since": START_S + 1.1, "until": "2025-06-15T16:06:49.100+01:00"}
    frames = []
    while asked["after"] is not None:
        page = api.get("/api/detections", params=asked).json()
        frames += [found["frame"] for found in page["detections"]]
        asked["after"] = page["next"]
    assert frames == list(range(89, 10, -2))


def test_blank_filters_and_an_unescaped_zone_mean_what_they_seem_to(api):
    assert api.get("/api/detections?label=&camera=&since=&until=&score=").json()["next"]
    (found,) = api.get("/api/detections?until=2025-06-15T16:06:40.1+01:00").json()["detections"]
    assert (found["time"], found["label"], found["box"]) == (START_S, "car", [0, 5, 20, 30])
    assert "timezone" in api.get("/api/detections?since=2025-06-15T16:06").text


values = st.sampled_from(
    ["gate", ODD_NAME, "", "0", "-1", "1.5", "nan", "inf", "1e300", "9" * 30, "9999-12-31T00:00Z"]
) | st.text(max_size=5)
names = "camera label since until score limit after bins offset start end decoder".split()  # noqa: SIM905


@given(st.dictionaries(st.sampled_from(names), values, max_size=3))
def test_no_parameter_gives_a_server_error(api, asked):
    ends = ["part", "frames", "frames/999.png", f"videos/{'9' * 30}.mp4", "frames/1/7.jpg"]
    paths = ["/api/detections", "/api/timeline", *(f"{home(walk())}/{end}" for end in ends)]
    for path in paths:
        answer = api.get(path, params={"camera": "gate", "start": 0, "end": 1} | asked)
        assert answer.status_code in (200, 404, 422), path


def test_a_timeline_has_objects_gaps_and_clocks(api):
    whole = api.get("/api/timeline", params={"camera": "gate", "bins": 130}).json()
    assert whole["objects"]["car"] == list(range(0, 130, 10))
    assert len(whole["objects"]["person"]) == 117
    (span,) = api.get("/api/timeline", params={"camera": ODD_NAME}).json()["recordings"]
    (gap,) = span["gaps"]
    assert (span["clock"], gap["reason"], gap["frames"]) == ("doubtful", "spool_full", 30)
    assert [gap[side] - span["since"] for side in ("since", "until")] == pytest.approx([3, 6])
    for first, end, gaps in (4, 5, [gap]), (0, 2, []), (7, 9, []):
        asked = {"camera": ODD_NAME, "since": span["since"] + first, "until": span["since"] + end}
        assert api.get("/api/timeline", params=asked).json()["recordings"][0]["gaps"] == gaps


def test_too_many_gaps_are_sampled_and_said_to_be(tmp_path):
    search.build_store(tmp_path, 800, span_s=86_400)
    with served(tmp_path) as api:
        day = api.get("/api/timeline?camera=camera0").json()
        minute = api.get(f"/api/timeline?camera=camera0&until={search.START_S + 60}").json()
    assert (day["complete"], minute["complete"]) == (False, True)
    assert 300 < len(day["recordings"][0]["gaps"]) <= 401


def test_the_benchmark_times_every_route(monkeypatch):
    build = search.build_store
    monkeypatch.setattr(search, "build_store", lambda folder, count: build(folder, count, 600))
    monkeypatch.setattr(search, "REPEATS", 1)
    rows = list(search.measure(Setup([], None, None, Backend.auto), 800))
    assert len(rows) == 20
    assert all(row.value > 0 for row in rows)


def test_a_locked_index_costs_no_answer(api):
    paths = ["/healthz", "/metrics", "/api/cameras", "/api/detections", "/api/poster?camera=gate"]
    with closing(sqlite3.connect(api.site.folder / "index.sqlite")) as other:
        other.execute("BEGIN EXCLUSIVE")
        for path in [*paths, "/api/timeline?camera=gate", f"{home(walk())}/clip.mp4?end=0.5"]:
            assert api.get(path).status_code == 200, path


def test_an_unreadable_index_is_named(tmp_path):
    with served(store_messages(tmp_path, walk())) as api:
        (tmp_path / "index.sqlite").write_bytes(b"no database" * 99)
        answer = api.get("/api/cameras")
        assert (answer.status_code, api.get("/healthz").status_code) == (503, 503)
        assert "sparsecam check" in answer.text
        assert "sparsecam_store_readable 0" in api.get("/metrics").text


def test_events_are_the_matches_that_arrive_from_then_on(tmp_path):
    hello, *chunks, _ = walk()
    with StoreWriter(tmp_path) as writer, served(tmp_path) as api:
        writer.add(hello, [hello, *chunks[:10]])
        with api.stream("GET", "/api/events?label=car") as stream:
            assert stream.headers["content-type"].startswith("text/event-stream")
            writer.add(hello, chunks[40:] + chunks[10:20])  # the newest first, as after an outage
            data = (line[6:] for line in stream.iter_lines() if line.startswith("data: "))
            assert [json.loads(one)["frame"] for one in islice(data, 4)] == [120, 30, 40, 50]


def test_a_slow_tail_misses_nothing_across_segments_and_cameras(tmp_path, monkeypatch):
    monkeypatch.setattr(tail, "BATCH", 7)
    monkeypatch.setattr("cloud.store.writer.SEGMENT_FULL_BYTES", 1)
    seen = []
    with StoreWriter(tmp_path) as writer, StoreReader(tmp_path) as store:
        following = tail.Tail(store.db, Query())
        for place in range(0, 50, 5):
            for messages in walk(), walk(ODD_NAME):
                writer.add(messages[0], messages[place : place + 5])
            seen += following.read(store.db)
        while following.is_behind:
            seen += following.read(store.db)
    expected = [(camera, frame) for camera in (ODD_NAME, "gate") for frame in range(130)]
    assert sorted((one.camera, one.frame) for one in seen) == expected
