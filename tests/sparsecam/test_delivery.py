"""Both ends of the link, joined in memory, with their real spool and store."""

import pytest

from cloud.intake import TOO_FAST, Arrival, Intake
from cloud.store import StoreWriter
from edge.spool import Spool
from protocol import delivery
from protocol.delivery import Sender
from protocol.errors import SparsecamError
from protocol.messages import Ack, Chunk, Ping, Refusal, pack, unpack
from tests.clips import moving_frames
from tests.streams import recording

HELLO, *CHUNKS, END = recording(moving_frames(40, 32, 32), cr=100)


@pytest.fixture
def spool(tmp_path):
    with Spool(tmp_path / "spool", "gate", 1 << 30) as filled:
        filled.begin(HELLO)
        for chunk in CHUNKS:
            filled.add(chunk)
        filled.end(HELLO)
        yield filled


def test_a_slow_link_gets_pings_but_nothing_twice(tmp_path, spool):
    sender, queue, sent = Sender(spool), [], []
    with StoreWriter(tmp_path / "store") as store:
        for now_s in range(0, 10_000, 5):
            queue += sender.due(now_s)
            if queue and now_s % 20 == 0:
                sent.append(unpack(queue.pop(0)))
                sender.receive(*Intake(store).answer([Arrival(pack(sent[-1]))], now_s), now_s)
    assert [message for message in sent if isinstance(message, Chunk)] == CHUNKS
    assert any(isinstance(message, Ping) for message in sent)


def test_the_window_bounds_what_is_unacknowledged(spool, monkeypatch):
    monkeypatch.setattr(delivery, "WINDOW_BYTES", len(pack(CHUNKS[0])) + 1)
    sender = Sender(spool)
    sender.due(0)
    sender.receive(Ack(HELLO.recording, 0), 0)
    assert list(map(unpack, sender.due(0) + sender.due(0))) == CHUNKS[:2]


def test_a_stray_answer_or_a_refusal_drops_nothing(spool):
    sender = Sender(spool)
    sender.receive(Ack(HELLO.recording, 1), 0)
    sender.receive(Ack(HELLO.recording, END.number), 0)
    with pytest.raises(SparsecamError, match="refused a message: 'too old'"):
        sender.receive(Refusal("too old"), 0)
    assert len(spool.numbers(HELLO.recording, 0, 100)) == len(CHUNKS)


def test_a_lost_chunk_is_sent_again_even_while_later_ones_flow(tmp_path):
    with Spool(tmp_path, "gate", 1 << 30) as live:
        live.begin(HELLO)
        sender, sent = Sender(live), []
        for index, chunk in enumerate(CHUNKS):
            live.add(chunk)
            for message in map(unpack, sender.due(index / 4)):
                sent.append(message)
                if isinstance(message, Ping):
                    sender.receive(message, index / 4)
                elif message != CHUNKS[1] or sent.count(message) > 1:
                    sender.receive(Ack(HELLO.recording, message.number), index / 4)
        assert not live.numbers(HELLO.recording, 0, 1)
    assert sent.count(CHUNKS[1]) == 2


def test_an_edge_that_is_told_to_slow_down_pauses_and_goes_on(spool):
    sender = Sender(spool)
    sender.due(0)
    sender.receive(Ack(HELLO.recording, 0), 0)
    sender.receive(TOO_FAST, 0)
    assert sender.due(0.5) == []
    assert list(map(unpack, sender.due(1))) == CHUNKS
