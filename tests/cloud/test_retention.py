from dataclasses import replace
from functools import partial

import pytest

from cloud.store import Retention, StoreReader, StoreWriter, writer
from cloud.store_options import RetentionOptions
from protocol.errors import SparsecamError
from tests.clips import moving_frames
from tests.cloud.test_renderer import StopAt, render
from tests.faults.rig import audit
from tests.streams import one_box, recording, status_of

MESSAGES = recording(moving_frames(100, 16, 16), objects=lambda _: one_box(), cr=100)
HELLO, *CHUNKS, END = MESSAGES
DAY_US = 86_400_000_000


def expire_all(store):
    return sum(iter(store.expire, False))


def store_a_group_a_day(folder, monkeypatch):
    monkeypatch.setattr(writer, "SEGMENT_FULL_BYTES", 1)
    with StoreWriter(folder) as store:
        for message in MESSAGES[1:]:
            day = getattr(message, "first_frame", 99) // 10
            monkeypatch.setattr(writer, "now_us", partial(int, day * DAY_US))
            store.add(HELLO, [message])


def test_a_size_limit_takes_the_oldest_segments_and_their_rows_together(tmp_path):
    with StoreWriter(tmp_path, Retention(max_bytes=10_000_000)) as store:
        for chunk in CHUNKS:  # 30 MB; a decoder does not mind words past the end
            store.add(HELLO, [replace(chunk, payload=chunk.payload + bytes(750_000))])
            expire_all(store)
    assert sum(path.stat().st_size for path in tmp_path.rglob("*")) <= 10_000_000
    assert audit(tmp_path) == [(30, {"deleted": 70})]
    with StoreReader(tmp_path) as store:
        assert store.db.execute("SELECT min(frame), count(*) FROM detections").fetchone() == (
            70,
            30,
        )
        assert store.db.execute("PRAGMA integrity_check").fetchone() == ("ok",)


def test_an_age_limit_goes_by_arrival_takes_videos_and_outlives_the_index(tmp_path, monkeypatch):
    store_a_group_a_day(tmp_path, monkeypatch)
    videos = render(tmp_path, StopAt())
    (tmp_path / "index.sqlite").unlink()
    with StoreWriter(tmp_path, Retention(max_age_s=2.5 * 86_400)) as store:
        assert expire_all(store) == 7
    assert sorted(tmp_path.glob("video/*")) == videos[2:]
    (tmp_path / "index.sqlite").unlink()
    assert audit(tmp_path) == [(30, {"deleted": 70})]

    monkeypatch.undo()
    with StoreWriter(tmp_path, Retention(max_age_s=86_400)) as store:
        expire_all(store)
    assert not [*tmp_path.glob("segments/*"), *tmp_path.glob("video/*"), *audit(tmp_path)]


@pytest.mark.parametrize("retention", [None, Retention(10**9, 30 * 86_400)])
def test_a_store_whose_index_was_moved_away_keeps_every_segment(tmp_path, monkeypatch, retention):
    store_a_group_a_day(tmp_path, monkeypatch)
    (tmp_path / "index.sqlite").rename(tmp_path / "elsewhere")
    with StoreWriter(tmp_path, retention) as store:
        assert expire_all(store) == 0
    assert len(list(tmp_path.glob("segments/*"))) == 10
    assert audit(tmp_path) == [(100, {})]


def test_frames_that_the_edge_still_holds_are_awaited_after_retention_has_passed_them(
    tmp_path, monkeypatch
):
    def gaps():
        with StoreReader(tmp_path) as reader:
            found = reader.gaps(reader.recording(1))
        return [(gap.reason.value, gap.first_frame, gap.end_frame) for gap in found]

    def send(first, end):
        store.add(HELLO, [chunk for chunk in CHUNKS if first <= chunk.first_frame < end])

    monkeypatch.setattr(writer, "SEGMENT_FULL_BYTES", 1)
    with StoreWriter(tmp_path, Retention(max_bytes=1)) as store:
        send(0, 20)
        send(50, 80)  # after an outage, the newest frames come first
        store.note(status_of(HELLO, settled=20))
        assert all(store.expire() for _ in range(4))
        assert gaps() == [("deleted", 0, 20), ("awaited", 20, 50), ("deleted", 50, 70)]
        send(20, 30)
        store.note(status_of(HELLO, settled=30))
        assert gaps() == [("deleted", 0, 20), ("awaited", 30, 50), ("deleted", 50, 70)]
        expire_all(store)
        assert gaps() == [("deleted", 0, 30), ("awaited", 30, 50), ("deleted", 50, 80)]
        store.add(HELLO, [END])
        expire_all(store)
        assert store._db.execute("SELECT count(*) FROM awaited").fetchone() == (0,)


def test_limits_are_read_as_people_write_them():
    assert RetentionOptions().limits() == (None, None)
    assert RetentionOptions("1.5 TB", "30d").limits() == (1_500_000_000_000, 30 * 86_400)
    assert RetentionOptions("2GiB", "90min").limits() == (2 << 30, 5400)


@pytest.mark.parametrize("text", ["", "500", "0d", "1m", "-5G", "1,5G", "lots"])
def test_a_limit_that_could_be_misread_is_refused(text):
    for options in (RetentionOptions(keep_size=text), RetentionOptions(keep_for=text)):
        with pytest.raises(SparsecamError, match="--keep-"):
            options.limits()
