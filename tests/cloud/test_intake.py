import errno
from dataclasses import replace

import numpy as np
import pytest

from cloud import intake
from cloud.intake import Arrival, Intake
from cloud.store import StoreReader, StoreWriter, segments
from protocol import bases
from protocol.codec.layout import Schedule
from protocol.messages import Ack, NeedHello, Ping, Refusal, pack
from protocol.sensing.operators import Learned
from tests.clips import moving_frames
from tests.streams import recording, status_of

HELLO, CHUNK, END = recording(moving_frames(2))
ID = HELLO.recording


@pytest.fixture
def answer(tmp_path):
    with StoreWriter(tmp_path) as store:
        cloud = Intake(store)
        yield lambda *sent, camera=None: cloud.answer(
            [Arrival(m if isinstance(m, bytes) else pack(m), camera) for m in sent], 0
        )


def test_a_malformed_message_costs_one_line_and_nothing_around_it(answer, caplog):
    answers = answer(HELLO, b"\x00garbage", CHUNK, Ping(4), END)
    assert isinstance(answers.pop(1), Refusal)
    assert answers == [Ack(ID, 0), Ack(ID, 1), Ping(4), Ack(ID, 2)]
    assert len(caplog.text.splitlines()) == 1


def test_a_chunk_needs_its_greeting_and_the_shipped_operator_need_not_travel(answer):
    assert answer(CHUNK, replace(HELLO, operator=None), CHUNK) == [
        NeedHello(ID),
        Ack(ID, 0),
        Ack(ID, 1),
    ]


def test_an_unknown_operator_is_asked_for_once(answer):
    other = Learned.of(bases.dct_1d(32), np.arange(1024))
    hello = replace(HELLO, operator_digest=other.digest, operator=None)
    assert answer(hello) == [NeedHello(ID)]
    assert answer(replace(hello, operator=other.to_bytes())) == [Ack(ID, 0)]
    assert answer(replace(hello, recording=b"the next")) == [Ack(b"the next", 0)]


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (replace(HELLO, camera="other"), "already has this id"),
        (replace(HELLO, recording=b"a second", operator_digest=bytes(12)), "digest"),
        (
            replace(HELLO, recording=b"a second", schedule=Schedule(2000, 5, 10, False)),
            "cannot follow",
        ),
        (replace(CHUNK, objects=(b"odd", None)), "whole objects"),
        (Ack(ID, 1), "never sends"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_right_is_refused_with_the_cause(answer, message, cause):
    assert cause in answer(HELLO, message)[1].reason


def test_a_key_writes_only_as_its_own_camera(answer):
    assert isinstance(answer(HELLO, camera="yard")[0], Refusal)
    assert answer(HELLO, camera="gate") == [Ack(ID, 0)]
    assert all(isinstance(a, Refusal) for a in answer(HELLO, CHUNK, END, camera="yard"))
    for status in (status_of(HELLO), status_of(HELLO, camera="yard")):
        assert isinstance(answer(status, camera="yard")[0], Refusal)
    assert isinstance(answer(status_of(HELLO, recording=b"a second"), camera="yard")[0], Refusal)


def test_a_camera_past_the_limit_is_refused_and_the_known_ones_go_on(answer, monkeypatch):
    monkeypatch.setattr(intake, "MAX_CAMERAS", 1)
    other, again = (replace(HELLO, recording=b"a second", camera=name) for name in ("b", "gate"))
    first, refusal, last = answer(HELLO, other, again)
    assert (first, last) == (Ack(ID, 0), Ack(b"a second", 0)) and "limit" in refusal.reason


def test_a_flood_is_told_once_to_slow_down_and_others_are_served(answer):
    answers = answer(*[Ping(1)] * 3000, camera="yard")
    assert [a for a in answers if a not in (None, Ping(1))] == [intake.TOO_FAST]
    assert answers.count(Ping(1)) < 2001
    assert answer(HELLO, camera="gate") == [Ack(ID, 0)]


def test_cameras_that_arrive_together_share_one_commit_and_fail_together(tmp_path, monkeypatch):
    tokens = [b"%08d" % number for number in range(40)]

    def arrivals(*messages):
        return [Arrival(pack(replace(m, recording=t)), peer=t) for m in messages for t in tokens]

    def fail_on_one(store, serial, *rest, append=segments.append):
        if serial == 20:
            raise OSError(errno.EIO, "Input/output error")
        return append(store, serial, *rest)

    with StoreWriter(tmp_path) as store, StoreReader(tmp_path) as reader:
        cloud, statements = Intake(store), []
        cloud.answer(arrivals(HELLO), 0)
        store._db.set_trace_callback(statements.append)
        with monkeypatch.context() as patch:
            patch.setattr(segments, "append", fail_on_one)
            assert cloud.answer(arrivals(CHUNK), 0) == [None] * 40
        assert cloud.answer(arrivals(CHUNK, status_of(HELLO)), 0)[:40] == [
            Ack(token, 1) for token in tokens
        ]
        assert statements.count("COMMIT") == 2  # the chunks, and the statuses
        for found in reader.recordings("gate"):
            stored = reader.chunk(reader.entry_after(found, 0))
            assert stored == replace(CHUNK, recording=found.hello.recording)
    (tmp_path / "index.sqlite").unlink()  # the segments now hold most chunks twice
    with StoreReader(tmp_path) as reader:
        assert reader.db.execute("SELECT count(*) FROM chunks").fetchone() == (40,)
