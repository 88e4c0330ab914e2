"""The encoder, the spool and the sender on a link that is modelled without a clock."""

import numpy as np
import pytest

from edge.congestion import Congestion
from edge.spool import Spool
from protocol.delivery import Front, Sender
from protocol.detections import Detections
from protocol.messages import Ack, Chunk, Ping, pack, unpack
from tests.edge.test_rate_control import encoder_for, scenes

RATE = 300e3
TICK_S = 0.02


def play(folder, seconds, link_rate, delay_s):
    """For each chunk that arrives: when, its first and last frame's time, and its bits."""
    (hello, encoder), congestion = encoder_for(10, bitrate="300k"), Congestion()
    frames, arrivals = scenes(seconds, 10), []
    queue, answers, carried_bits = [], [], 0
    with Spool(folder, "gate", 1 << 30) as spool:
        spool.begin(hello)
        sender = Sender(spool, congestion.meter)
        for tick in range(round(seconds / TICK_S)):
            now_s = tick * TICK_S
            if tick % 5 == 0:
                allowed = congestion.allowed(RATE, now_s)
                key = congestion.wants_key(now_s, adapts=True)
                for chunk in encoder.add(next(frames), Detections(), allowed, key=key):
                    congestion.spooled(
                        chunk.number, 8 * len(pack(chunk)), bool(chunk.format), now_s
                    )
                    spool.add(chunk)
            if link_rate(now_s) and not congestion.connected:
                sender.reconnected()
                queue, answers = [], []
            congestion.set_connected(link_rate(now_s) > 0, now_s)
            if not congestion.connected:
                continue
            queue += sender.due(now_s, Front(hello.recording, congestion.front))
            carried_bits = carried_bits + link_rate(now_s) * TICK_S if queue else 0
            while queue and carried_bits >= 8 * len(queue[0]):
                carried_bits -= (bits := 8 * len(queue[0]))
                message = unpack(queue.pop(0))
                is_ping = isinstance(message, Ping)
                answer = message if is_ping else Ack(hello.recording, message.number)
                answers.append((now_s + 2 * delay_s, answer))
                if isinstance(message, Chunk):
                    times = np.cumsum(message.time_steps_us)[[0, -1]] / 1e6
                    arrivals.append((now_s + delay_s, *times, bits))
            while answers and answers[0][0] <= now_s:
                if isinstance(answer := answers.pop(0)[1], Ack):
                    congestion.acknowledged(answer.number, now_s)
                sender.receive(answer, now_s)
    return np.array(arrivals).T


def lags(arrived, firsts):
    """When each chunk came that was newer than all before it, and the age of its first frame."""
    newest = firsts >= np.maximum.accumulate(firsts)
    return arrived[newest], (arrived - firsts)[newest]


@pytest.mark.parametrize(("slow", "delay_s"), [(60e3, 0.05), (150e3, 0.3)])
def test_a_link_that_slows_down_stays_live_and_the_rate_recovers(tmp_path, slow, delay_s):
    arrived, firsts, lasts, bits = play(
        tmp_path, 48, lambda s: slow if 5 < s < 30 else 1e6, delay_s
    )
    when, lag = lags(arrived, firsts)
    print(f"lag: most {lag.max():.1f} s, median {np.median(lag[(when > 5) & (when < 30)]):.1f} s")
    # A chunk that was sent before the link slowed down cannot be taken back.
    assert lag.max() < 3.2 and lag[when > 11].max() < 2
    assert bits[(arrived > 15) & (arrived < 30)].sum() / 15 > 0.7 * slow
    assert bits[firsts > 42].sum() / (lasts.max() - 42) == pytest.approx(RATE, rel=0.12)
    assert np.rint((lasts - firsts) * 10 + 1).sum() == round(lasts.max() * 10 + 1)


def test_an_outage_keeps_the_rate_and_the_view_is_live_again_at_once(tmp_path):
    arrived, firsts, lasts, bits = play(tmp_path, 30, lambda s: 0 if 5 < s < 16 else 1e6, 0.05)
    when, lag = lags(arrived, firsts)
    print(f"live again after {when[(when > 16) & (lag < 1)].min() - 16:.1f} s")
    assert lag[when > 17].max() < 1
    assert bits[(firsts > 6) & (firsts < 16)].sum() / 10 == pytest.approx(RATE, rel=0.1)
    assert bits[firsts > 17].sum() / (lasts.max() - 17) > 0.8 * RATE
    assert np.rint((lasts - firsts) * 10 + 1).sum() == round(lasts.max() * 10 + 1)
