import sqlite3
from contextlib import closing

import pytest

from edge.spool import Spool
from protocol.delivery import Pending
from protocol.errors import SparsecamError
from protocol.messages import pack
from tests.clips import moving_frames
from tests.streams import recording


def test_a_recording_left_open_comes_back_ended_with_its_unacknowledged_chunks(tmp_path):
    hello, *chunks, end = recording(moving_frames(9))
    with Spool(tmp_path, "gate") as spool:
        spool.begin(hello)
        for chunk in chunks:
            spool.add(chunk)
        spool.acknowledge(hello.recording, 3)
        assert spool.recordings() == [Pending(hello, None)]
    with Spool(tmp_path, "gate") as spool:
        assert spool.recordings() == [Pending(hello, end)]
        assert spool.chunk_numbers(hello.recording, 10) == [1, 2]
        assert spool.chunk(hello.recording, 2) == pack(chunks[1])


def test_cameras_can_share_a_folder_but_not_a_name(tmp_path):
    with Spool(tmp_path, "gate"), Spool(tmp_path, "../yard") as other:
        assert other.path.parent == tmp_path
        with pytest.raises(SparsecamError, match="another edge"):
            Spool(tmp_path, "gate")


def test_a_newer_spool_is_refused(tmp_path):
    with Spool(tmp_path, "gate") as spool:
        pass
    with closing(sqlite3.connect(spool.path)) as db:
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(SparsecamError, match="newer sparsecam"):
        Spool(tmp_path, "gate")
