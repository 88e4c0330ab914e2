import errno
import os
import sqlite3
from contextlib import closing

import pytest

from cloud.intake import Arrival, Intake
from cloud.store import StoreReader, StoreWriter, writer
from protocol.errors import SparsecamError
from protocol.messages import Ack, pack
from tests.clips import moving_frames
from tests.streams import one_box, recording, store_messages

MESSAGES = recording(moving_frames(25), objects=lambda _: one_box(), cr=100)


def stored_chunks(folder, camera="gate"):
    with StoreReader(folder) as store:
        (found,) = store.recordings(camera)
        chunks, number = [], 0
        while entry := store.entry_after(found, number):
            chunks.append(store.chunk(entry))
            number = entry.number
        (boxes,) = store.db.execute("SELECT count(*) FROM detections").fetchone()
        return chunks, boxes, store.has_ended(found)


def test_repeats_and_disorder_store_each_chunk_once(tmp_path):
    with StoreWriter(tmp_path) as store:
        store.add(MESSAGES[0], [MESSAGES[0], MESSAGES[3], MESSAGES[3]])
        store.add(MESSAGES[0], MESSAGES[::-1])
        size = sum(path.stat().st_size for path in tmp_path.glob("segments/*"))
        store.add(MESSAGES[0], MESSAGES)
    assert sum(path.stat().st_size for path in tmp_path.glob("segments/*")) == size
    assert stored_chunks(tmp_path) == (MESSAGES[1:-1], 25, True)


def test_a_lost_index_is_rebuilt_from_segments_even_if_one_is_torn(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "SEGMENT_FULL_BYTES", 1)
    with StoreWriter(tmp_path) as store:
        for message in MESSAGES:
            store.add(MESSAGES[0], [message])
    segments = sorted(tmp_path.glob("segments/*"))
    assert len(segments) == 4
    with segments[1].open("ab") as file:
        file.write(b"\x40\x00\x00\x00half")
    (tmp_path / "index.sqlite").unlink()
    assert stored_chunks(tmp_path) == (MESSAGES[1:-1], 25, True)


def test_a_full_disk_stops_acknowledgements_until_there_is_room(tmp_path, monkeypatch, caplog):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    arrivals = [Arrival(pack(message)) for message in MESSAGES]
    with StoreWriter(tmp_path) as store:
        intake = Intake(store)
        intake.answer(arrivals[:2], 0)
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", full)
            for _ in range(3):
                assert intake.answer(arrivals[2:4], 0) == [None, None]
        assert all(isinstance(answer, Ack) for answer in intake.answer(arrivals[2:], 0))
    with StoreReader(tmp_path) as store:
        assert store.db.execute("PRAGMA integrity_check").fetchone() == ("ok",)
    assert caplog.text.count("No space left") == 1
    assert len(list(tmp_path.glob("segments/*"))) == 2
    assert stored_chunks(tmp_path) == (MESSAGES[1:-1], 25, True)


def test_a_camera_name_never_becomes_a_path(tmp_path):
    name = "../../x'; DROP TABLE chunks; --"
    store = store_messages(tmp_path / "a" / "b", recording(moving_frames(2), camera=name))
    assert len(stored_chunks(store, name)[0]) == 1
    assert [path.name for path in tmp_path.rglob("*x*")] == ["index.sqlite"]


def test_one_cloud_at_a_time(tmp_path):
    with StoreWriter(tmp_path), pytest.raises(SparsecamError, match="another cloud"):
        StoreWriter(tmp_path)


def test_a_newer_store_is_refused(tmp_path):
    store_messages(tmp_path, MESSAGES)
    with closing(sqlite3.connect(tmp_path / "index.sqlite")) as db:
        db.execute("PRAGMA user_version = 2")
    for opener in (StoreReader, StoreWriter):
        with pytest.raises(SparsecamError, match="newer sparsecam"):
            opener(tmp_path)


def test_reading_creates_no_store(tmp_path):
    with pytest.raises(SparsecamError, match="no store"):
        StoreReader(tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("damaged", [2, -2])
def test_a_rebuild_steps_over_a_damaged_length_and_knows_what_is_missing(tmp_path, damaged):
    (segment,) = store_messages(tmp_path, MESSAGES).glob("segments/*")
    data = bytearray(segment.read_bytes())
    data[data.index(pack(MESSAGES[damaged])) - 14] ^= 1
    segment.write_bytes(data)
    (tmp_path / "index.sqlite").write_bytes(b"")
    assert stored_chunks(tmp_path)[0] == [m for m in MESSAGES[1:-1] if m != MESSAGES[damaged]]
    with StoreReader(tmp_path) as store:
        assert store.frame_count(store.recording(1)) == 25
