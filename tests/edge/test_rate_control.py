"""The encoder under --bitrate and --background, and on a link modelled without a clock."""

import numpy as np
import pytest

from cloud.decoders import Decoder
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
    hello = plan.hello("gate", 1_000_000 // fps, LABELS)
    return hello, Encoder(hello, plan)


@pytest.mark.parametrize(("fps", "kilobits"), [(10, 40), (10, 300), (25, 120)])
def test_the_bitrate_holds_within_a_tenth_over_any_five_seconds(fps, kilobits):
    (_, encoder), totals = encoder_for(fps, bitrate=f"{kilobits}k"), [0]
    sent = 0
    for frame in scenes(21, fps):
        sent += sum(wire_bytes(pack(chunk)) for chunk in encoder.add(frame, Detections()))
        totals.append(encoder.chunks.wire_bytes)
    assert totals[-1] == pytest.approx(sent, rel=0.02)
    windows = (np.array(totals[5 * fps :]) - totals[: -5 * fps]) * 8 / 5 / (kilobits * 1000)
    assert windows.min() > 0.9 and windows.max() < 1.1


def test_chunks_that_are_sent_off_early_count_towards_the_bitrate():
    (_, encoder), sent = encoder_for(5, bitrate="10k"), 0
    for frame in scenes(20, 5):
        chunks = encoder.add(frame, Detections()) + encoder.chunks.flush()
        sent += sum(wire_bytes(pack(chunk)) for chunk in chunks)
    assert sent * 8 / 20 == pytest.approx(10_000, rel=0.05)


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
