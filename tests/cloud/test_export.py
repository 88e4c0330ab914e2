import csv
import json
from dataclasses import replace
from datetime import datetime, timedelta, timezone

import numpy as np
import pytest

from cloud.excerpts import choose_excerpts
from cloud.export import Export, Targets
from cloud.options import DecoderName, DecoderOptions
from cloud.store import StoreReader
from edge.options import EdgeOptions
from protocol.errors import SparsecamError
from sparsecam.datasets import read_dataset
from sparsecam.roundtrip import Stream
from tests.clips import moving_frames, read_frames, same_planes
from tests.streams import one_box, psnrs, recording, store_messages
from trt_engines.backend import Backend


def export(folder, camera=None, nth=None, decoder="linear", since=None, until=None, **targets):
    with StoreReader(folder) as store:
        job = Export(
            store, choose_excerpts(store, camera, nth, since, until), on_frame=lambda: None
        )
        job.write(Targets(**targets), DecoderOptions(DecoderName(decoder)), Backend.auto)
    return job


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_each_target_gets_one_entry_a_frame(tmp_path):
    frames = moving_frames(7, 50, 34, full_range=True)
    messages = recording(frames, objects=lambda n: replace(one_box(), held=n % 5 > 0))
    store = store_messages(tmp_path / "store", messages)
    out = {
        "video": tmp_path / "v.y4m",
        "frames": tmp_path / "png",
        "detections": tmp_path / "d.jsonl",
    }
    assert export(store, **out).frames == 7

    pictures = [frame.picture for frame in read_frames(out["video"])]
    assert pictures[0].format == frames[0].picture.format
    assert min(psnrs(frames, pictures, plane).min() for plane in range(3)) > 33
    assert sorted(path.name for path in out["frames"].iterdir()) == [
        f"00000{n}.png" for n in range(7)
    ]
    box = {"label": "person", "score": 0.75, "box": [4, 5, 20, 30]}
    assert lines(out["detections"]) == [
        {"frame": n, "time": n / 10, "objects": [box]} | ({"held": True} if n % 5 else {})
        for n in range(7)
    ]


def test_a_cameras_recordings_follow_each_other_or_can_be_picked(tmp_path):
    for count in (4, 3):
        store_messages(tmp_path, recording(moving_frames(count)))
    out = {"video": tmp_path / "v.mp4", "detections": tmp_path / "d.jsonl"}
    export(tmp_path, **out)
    assert [(n["frame"], n["time"]) for n in lines(out["detections"])] == [
        (n, n / 10) for n in range(7)
    ]
    assert [frame.time_us for frame in read_frames(out["video"])] == [n * 100_000 for n in range(7)]
    assert export(tmp_path, nth=2, **out).frames == 3


def test_a_damaged_chunk_costs_only_the_frames_up_to_the_next_key_frame(tmp_path, caplog):
    messages = recording(moving_frames(25), cr=25)
    store = store_messages(tmp_path / "store", messages)
    (segment,) = store.glob("segments/*")
    data = bytearray(segment.read_bytes())
    data[data.index(messages[2].payload)] ^= 1
    segment.write_bytes(data)

    job = export(store, video=tmp_path / "v.y4m", detections=tmp_path / "d.jsonl")
    assert (job.frames, job.lost_frames) == (18, 7)
    assert [n["frame"] for n in lines(tmp_path / "d.jsonl")] == [0, 1, 2, *range(6, 25)]
    assert len(caplog.messages) == 1 and "frames from 3" in caplog.text


def test_a_recording_that_is_still_arriving_exports_as_it_stands(tmp_path):
    store_messages(tmp_path, recording(moving_frames(25), cr=25)[:3])
    assert export(tmp_path, video=tmp_path / "v.y4m").frames == 6


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"video": "v.y4m"}, r"--camera: \['gate', 'yard'\]"),
        ({"video": "v.y4m", "camera": "Gate"}, "--camera"),
        ({"video": "v.y4m", "camera": "gate", "nth": 2}, "recordings 1 to 1"),
        ({"video": "v.avi", "camera": "gate"}, r"\.mp4 or \.y4m"),
        ({"camera": "gate"}, "nothing to export"),
        ({"video": "v.y4m", "camera": "gate", "decoder": "none"}, "no pictures"),
    ],
)
def test_a_wrong_request_names_its_cause_and_writes_nothing(tmp_path, options, cause):
    for camera in ("gate", "yard"):
        store_messages(tmp_path / "store", recording(moving_frames(2), camera))
    options = {key: tmp_path / value if key == "video" else value for key, value in options.items()}
    with pytest.raises(SparsecamError, match=cause):
        export(tmp_path / "store", **options)
    assert [path.name for path in tmp_path.iterdir()] == ["store"]


@pytest.fixture
def two_recordings(tmp_path):
    """Of 2.3 and 1.2 seconds. The box in each frame starts at that frame's number."""
    for count in (23, 12):
        messages = recording(moving_frames(count), objects=lambda n: one_box((n, 5, 40, 30)), cr=25)
        store_messages(tmp_path / "store", messages)
    return tmp_path / "store"


def test_a_range_gives_the_same_pictures_as_a_whole_export(two_recordings, tmp_path):
    export(two_recordings, video=tmp_path / "whole.y4m")
    out = {"video": tmp_path / "part.y4m", "detections": tmp_path / "d.jsonl"}
    job = export(two_recordings, since="1.35", until=2.6, **out)
    assert (job.frames, job.lost_frames) == (12, 0)
    whole, part = read_frames(tmp_path / "whole.y4m"), read_frames(out["video"])
    assert all(same_planes(a.picture, b.picture) for a, b in zip(whole[14:26], part, strict=True))
    found = [(n["frame"], n["time"], n["objects"][0]["box"][0]) for n in lines(out["detections"])]
    assert found == [(n, n / 10, left) for n, left in enumerate([*range(14, 23), 0, 1, 2])]


@pytest.mark.parametrize("zone", [None, timezone.utc, timezone(timedelta(hours=-7))], ids=str)
def test_a_range_by_the_clock(two_recordings, tmp_path, zone):
    with StoreReader(two_recordings) as store:
        started_s = store.recordings("gate")[0].started_us / 1e6
    since = datetime.fromtimestamp(started_s + 1.95, zone).isoformat().replace("+00:00", "Z")
    export(two_recordings, nth=1, since=since, detections=tmp_path / "d.jsonl")
    assert [n["objects"][0]["box"][0] for n in lines(tmp_path / "d.jsonl")] == [20, 21, 22]


@pytest.mark.parametrize(
    ("since", "message"),
    [("14:30", "a time is seconds"), ("-1", "a time is seconds"), (99, r"no frame .* hold 3\.5 s")],
)
def test_a_wrong_range_is_refused(two_recordings, tmp_path, since, message):
    with pytest.raises(SparsecamError, match=message):
        export(two_recordings, since=since, detections=tmp_path / "d.jsonl")


def test_coco_json_reads_back_as_a_data_set_beside_its_pictures(two_recordings, tmp_path):
    out = tmp_path / "out"
    export(two_recordings, since=2.2, until=2.4, frames=out, detections=out / "found.json")
    found = [(e.path.name, *e.objects[0][:2]) for e in read_dataset(out).train]
    form = moving_frames(1)[0].picture.format
    size = np.array([form.width, form.height] * 2)
    assert found == [
        (name, "person", pytest.approx(tuple((left, 5, 40, 30) / size)))
        for name, left in (("000000.png", 22), ("000001.png", 0))
    ]


def test_a_label_stays_text_in_a_spreadsheet(tmp_path):
    labels = ("=1+1", 'café, "big"')
    found = [one_box(label=label) for label in labels]
    stream = Stream(moving_frames(2), EdgeOptions(), 100_000, found, labels)
    store_messages(tmp_path, [stream.hello, *stream.chunks, stream.end])
    export(tmp_path, detections=tmp_path / "d.CSV")
    with (tmp_path / "d.CSV").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["label"] for row in rows] == ["'=1+1", labels[1]]
    assert [rows[1][key] for key in ("frame", "time", "score", "y2")] == [
        "1",
        "0.1",
        "0.75",
        "30.0",
    ]


def test_recordings_go_by_their_start_whichever_arrived_first(tmp_path):
    older, newer = (recording(moving_frames(count)) for count in (2, 3))
    for messages in (newer, older):
        store_messages(tmp_path, messages)
    assert export(tmp_path, nth=1, detections=tmp_path / "d.jsonl").frames == 2


def test_a_range_counts_its_own_share_of_dropped_frames(tmp_path):
    frames = [replace(frame, missed=int(n > 0)) for n, frame in enumerate(moving_frames(20))]
    store_messages(tmp_path, recording(frames))
    job = export(tmp_path, since=0.5, until=1, detections=tmp_path / "d.jsonl")
    assert (job.frames, job.gaps["dropped"].frames, job.lost_frames) == (5, 5, 0)
