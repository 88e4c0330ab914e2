"""The encoder under --bitrate and --background, and on a link modelled without a clock."""

import numpy as np
import pytest

from cloud.decoders import Decoder
from edge.congestion import Congestion
from edge.encoder import Encoder
from edge.options import EdgeOptions
from edge.rate import plan_rate
from protocol.chunks import ChunkDecoder
from protocol.detections import Detections
from protocol.errors import SparsecamError
from protocol.messages import pack, wire_bytes
from protocol.pictures import Frame, Picture
from protocol.sensing import shipped_learned
from protocol.units import bits_per_second
from sparsecam.quality import psnr_db
from sparsecam.roundtrip import Stream
from tests.streams import LABELS, one_box, recording, walkers


def scenes(seconds, fps):
    """Walkers, cut every four seconds to a calm, a grainy or a fast version of themselves."""
    rng, source = np.random.default_rng(0), walkers(50, 256, 192, gray=True)
    for index in range(seconds * fps):
        luma = source[abs(index % 98 - 49)].picture.planes[0].astype(float)
        scene = index // (4 * fps) % 4
        luma = (luma, luma[::-1] / 4 + 60, 255 - luma, np.roll(luma, 9 * index, 1))[scene]
        luma = (luma + rng.normal(0, (1, 1, 8, 1)[scene], luma.shape)).clip(0, 255).astype(np.uint8)
        yield Frame(Picture(source[0].picture.format, (luma,)), index * 1_000_000 // fps)


def encoder_for(fps, **options):
    plan = plan_rate(EdgeOptions(**options))
    return Encoder(plan.hello("gate", 1_000_000 // fps, LABELS), plan)


@pytest.mark.parametrize(("fps", "kilobits"), [(10, 40), (10, 300), (25, 120)])
def test_the_bitrate_holds_within_a_tenth_over_any_five_seconds(fps, kilobits):
    encoder, totals = encoder_for(fps, bitrate=f"{kilobits}k"), [0]
    sent = 0
    for frame in scenes(21, fps):
        sent += sum(wire_bytes(pack(chunk)) for chunk in encoder.add(frame, Detections()))
        totals.append(encoder.chunks.wire_bytes)
    assert totals[-1] == pytest.approx(sent, rel=0.02)
    windows = (np.array(totals[5 * fps :]) - totals[: -5 * fps]) * 8 / 5 / (kilobits * 1000)
    assert windows.min() > 0.9 and windows.max() < 1.1


@pytest.mark.parametrize(("slow", "delay_s"), [(60e3, 0.05), (150e3, 0.3)])
def test_a_slow_link_lowers_the_rate_to_stay_live_and_it_recovers(slow, delay_s):
    encoder, congestion = encoder_for(10, bitrate="300k"), Congestion()
    congestion.set_connected(True, 0)
    travelling, free_at_s, arrivals = [], 0, []
    for frame in scenes(48, 10):
        now_s = frame.time_us / 1e6
        while travelling and travelling[0][0] <= now_s:
            congestion.acknowledged(travelling.pop(0)[1], now_s)
        for chunk in encoder.add(frame, Detections(), congestion.allowed(300e3, now_s)):
            bits = 8 * len(pack(chunk))
            congestion.spooled(chunk.number, bits, now_s)
            free_at_s = max(free_at_s, now_s) + bits / (slow if 5 < now_s < 30 else 1e6)
            travelling.append((free_at_s + 2 * delay_s, chunk.number))
            arrivals.append((now_s, free_at_s + delay_s - chunk.time_steps_us[0] / 1e6, bits))
    times, lags, bits = np.array(arrivals).T
    # What was sent before the link slowed down cannot be taken back.
    assert lags[times > 11].max() < 2
    assert bits[(times > 15) & (times < 30)].sum() / 15 > 0.7 * slow
    assert bits[times > 43].sum() / 5 == pytest.approx(300e3, rel=0.1)


def test_an_outage_does_not_lower_the_rate():
    congestion = Congestion()
    for number in range(100):
        congestion.spooled(number, 100_000, number)
        assert congestion.allowed(300e3, number) == 300e3


def test_a_stall_that_passes_leaves_the_rate_nearly_where_it_was():
    congestion, acknowledged = Congestion(), 0
    congestion.set_connected(True, 0)
    for number in range(30):
        now_s = number / 4
        congestion.spooled(number, 75_000, now_s)
        while acknowledged <= number and not 20 <= number < 28:
            congestion.acknowledged(acknowledged, now_s + 0.05)
            acknowledged += 1
        allowed = congestion.allowed(300e3, now_s + 0.1)
        assert number != 27 or allowed < 30e3
    assert allowed > 240e3


def test_the_background_gives_up_bytes_and_the_objects_keep_their_quality():
    frames, box = walkers(10), (64, 32, 127, 95)
    results = []
    for background in (1, 4):
        stream = Stream(frames, EdgeOptions(background=background), 1, [one_box(box)] * 10, LABELS)
        last = list(stream.restore(Decoder()))[-1].planes[0]
        inside = psnr_db(last[32:96, 64:128], frames[-1].picture.planes[0][32:96, 64:128])
        results.append((stream.wire_bytes, inside))
    assert results[1][0] < 0.8 * results[0][0]
    assert results[1][1] > results[0][1] - 0.5


def test_a_box_missed_for_a_few_frames_changes_nothing():
    frames = walkers(12)
    steady, patchy = (
        recording(
            frames, background=4, objects=lambda n, m=missed: Detections() if n in m else one_box()
        )
        for missed in ((), (3, 6, 7, 8))
    )
    assert [chunk.payload for chunk in steady[1:-1]] == [chunk.payload for chunk in patchy[1:-1]]


def test_a_resting_object_that_is_found_later_is_sent_again_finer():
    still = [Frame(walkers(1)[0].picture, index * 10**6) for index in range(3)]
    hello, *chunks, _ = recording(
        still, background=4, objects=lambda n: one_box() if n == 2 else Detections()
    )
    decoder = ChunkDecoder(hello, shipped_learned())
    sending = [
        np.flatnonzero(f.planes[0].counts).tolist() for c in chunks for f in decoder.decode(c)
    ]
    assert sending[1:] == [[], [0]]


@pytest.mark.parametrize(
    ("text", "value"),
    [("500k", 5e5), ("1.5M", 1.5e6), ("64000", 64e3), (" 2 Mbps", 2e6), ("300K", 3e5)],
)
def test_rates_are_read_as_people_write_them(text, value):
    assert bits_per_second(text, "--bitrate") == value


@pytest.mark.parametrize(
    "text", ["", "fast", "500", "-5k", "1,5M", "500kB", "2 MBps", "nan", "99G"]
)
def test_a_rate_that_is_unclear_or_absurd_is_refused(text):
    with pytest.raises(SparsecamError, match="--bitrate takes bits a second"):
        bits_per_second(text, "--bitrate")
