import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from edge.spool import Spool
from protocol.delivery import Pending
from protocol.errors import SparsecamError
from protocol.messages import pack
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
