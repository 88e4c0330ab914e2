import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from threading import Event
from types import SimpleNamespace

import pytest

from edge.spool import Spool
from protocol.delivery import Pending
from protocol.errors import SparsecamError
from protocol.messages import pack, unpack
from tests.clips import moving_frames
from tests.streams import recording


def test_a_recording_left_open_comes_back_ended_with_its_unacknowledged_chunks(tmp_path):
    hello, *chunks, end = recording(moving_frames(9))
    with Spool(tmp_path, "gate", 1 << 30) as spool:
        spool.begin(hello)
        for chunk in chunks:
            spool.add(chunk)
        spool.acknowledge(hello.recording, 3)
        assert spool.recordings() == [Pending(hello, None)]
    with Spool(tmp_path, "gate", 1 << 30) as spool:
        assert spool.recordings() == [Pending(hello, replace(end, cut_short=True))]
        assert spool.numbers(hello.recording, 0, 10) == [1, 2]
        assert spool.message(hello.recording, 2) == pack(chunks[1])


def test_cameras_can_share_a_folder_but_not_a_name(tmp_path):
    with Spool(tmp_path, "gate", 1 << 30), Spool(tmp_path, "../yard", 1 << 30) as other:
        assert other.path.parent == tmp_path
        with pytest.raises(SparsecamError, match="another edge"):
            Spool(tmp_path, "gate", 1 << 30)


def test_a_newer_spool_is_refused(tmp_path):
    with Spool(tmp_path, "gate", 1 << 30) as spool:
        pass
    with closing(sqlite3.connect(spool.path)) as db:
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(SparsecamError, match="newer sparsecam"):
        Spool(tmp_path, "gate", 1 << 30)


def bulky(count):
    """Groups of four chunks, of 20 kB each."""
    hello, *chunks, _ = recording(moving_frames(count, 16, 16), cr=100)
    return hello, [replace(chunk, payload=bytes(20_000)) for chunk in chunks]


def held(spool, hello):
    numbers = spool.numbers(hello.recording, 0, 1000)
    return [unpack(data) for n in numbers if (data := spool.message(hello.recording, n))]


def test_a_full_disk_costs_the_oldest_frames_and_the_spool_takes_no_more_room(
    tmp_path, monkeypatch
):
    hello, chunks = bulky(300)
    with Spool(tmp_path, "gate", 1 << 30) as spool:
        spool.begin(hello)
        sizes = [path.stat().st_size for path in sorted(tmp_path.iterdir())]
        monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
        for chunk in chunks:
            spool.add(chunk)
        spool.end(hello)
        assert [path.stat().st_size for path in sorted(tmp_path.iterdir())] == sizes
        *kept, loss = held(spool, hello)
    assert kept == chunks[-len(kept) :] and kept[0].format
    assert (loss.first_frame, loss.end_frame, loss.reason) == (0, kept[0].first_frame, "spool_full")


def test_a_file_stopped_while_it_waits_keeps_its_start_and_counts_the_rest(tmp_path):
    (hello, chunks), stopped = bulky(150), Event()
    stopped.set()
    with Spool(tmp_path, "gate", 2_000_000) as spool:
        spool.begin(hello)
        for chunk in chunks:
            spool.add(chunk, stopped)
        *kept, loss = held(spool, hello)
    assert kept == chunks[: len(kept)]
    assert (loss.first_frame, loss.end_frame) == (kept[-1].end_frame, 150)


def test_a_damaged_chunk_is_never_sent_but_counted_with_the_rest_of_its_group(tmp_path):
    hello, *chunks, _ = recording(moving_frames(20, 16, 16), cr=100)
    with Spool(tmp_path, "gate", 1 << 30) as spool:
        spool.begin(hello)
        for chunk in chunks:
            spool.add(chunk)
    data = spool.path.read_bytes()
    spool.path.write_bytes(data.replace(pack(chunks[1]), pack(chunks[1])[::-1]))
    with Spool(tmp_path, "gate", 1 << 30) as spool:
        held(spool, hello)
        *kept, loss = held(spool, hello)
    assert kept == [chunks[0], *chunks[4:]]
    assert (loss.first_frame, loss.end_frame, loss.reason) == (3, 10, "damaged")
