from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cloud.decoders import Decoder
from edge.options import EdgeOptions, Sensing
from edge.rate import plan_rate
from protocol.chunks import ChunkDecoder
from protocol.codec.entropy import UpdateModel
from protocol.codec.layout import Layout
from protocol.codec.payloads import PayloadReader, PayloadWriter
from protocol.codec.sampler import FIXED_AIM, Aim, Sampler
from protocol.codec.state import new_state
from protocol.errors import ProtocolError, SparsecamError
from protocol.messages import pack
from protocol.pictures import Frame, Picture, PictureFormat
from protocol.sensing import shipped_learned
from protocol.sensing.maps import from_blocks, to_blocks
from sparsecam.quality import psnr_db
from sparsecam.roundtrip import Stream
from tests.clips import moving_frames
from tests.streams import one_box, psnrs, recording, walkers

MODES = [
    {},
    {"quality": 1},
    {"quality": 100},
    {"cr": 25},
    {"rate": 0.33},
    {"sensing": Sensing.ccn},
    {"sensing": Sensing.ccn, "cr": 100},
    {"sensing": Sensing.bernoulli, "rate": 1.0},
]


def linear(frames, **options):
    stream = Stream(frames, EdgeOptions(**options), 100_000)
    return stream, list(stream.restore(Decoder()))


def gray_frames(planes):
    form = PictureFormat(planes[0].shape[1], planes[0].shape[0], gray=True)
    return [Frame(Picture(form, (p,)), index * 100_000) for index, p in enumerate(planes)]


@given(
    st.sampled_from(MODES), st.integers(1, 80), st.integers(1, 70), st.booleans(), st.integers(0, 9)
)
def test_both_ends_hold_the_same_integers(mode, width, height, gray, seed):
    rng, plan = np.random.default_rng(seed), plan_rate(EdgeOptions(**mode))
    form = PictureFormat(width, height, gray=gray)
    layout = Layout(form, plan.operator, plan.schedule)
    sampler, state = Sampler(layout), new_state(layout)
    writing, reading = UpdateModel(layout), UpdateModel(layout)
    last = ()
    for index in range(4):
        # From flat black or white to pure noise: the largest changes that there can be.
        low, high = sorted(rng.choice([0, 0, 90, 255, 255], 2))
        planes = tuple(rng.integers(low, high + 1, shape, np.uint8) for shape in form.plane_shapes)
        if index == 2:  # and the same again, moved
            planes = tuple(np.roll(plane, (seed - 4, 3), (0, 1)) for plane in last)
        last = planes
        aim = Aim(plan.step, 0.5, one_box().boxes) if plan.schedule.adaptive else FIXED_AIM
        update = sampler.sample(Picture(form, planes), aim, key=index == 0)
        writer = PayloadWriter()
        writing.write(writer, update)
        received = reading.read(PayloadReader(writer.take_bytes()), key=index == 0)
        state.apply(received)
        for ours, theirs in zip(sampler.state.planes(update), state.planes(received), strict=True):
            np.testing.assert_array_equal(ours.values, theirs.values)
            np.testing.assert_array_equal(ours.pixels, theirs.pixels)


def test_more_quality_costs_more_bytes_and_gives_more_db():
    frames = walkers(6)
    results = [linear(frames, quality=quality) for quality in (10, 50, 80, 100)]
    sizes = [stream.wire_bytes for stream, _ in results]
    means = [psnrs(frames, pictures).mean() for _, pictures in results]
    assert sizes == sorted(set(sizes)) and means == sorted(set(means))
    assert means[-1] > 50


@pytest.mark.parametrize("grain", [3, 5, 7, 10, 20, 80])
def test_the_default_holds_33_db_in_every_frame_whatever_the_grain(grain):
    rng = np.random.default_rng(grain)
    frames = gray_frames(rng.normal(128, grain, (5, 90, 100)).clip(0, 255).astype(np.uint8))
    assert psnrs(frames, linear(frames)[1]).min() >= 33


def test_a_slow_fade_is_followed():
    scene = walkers(1)[0].picture.planes[0]
    frames = gray_frames([(scene * (1 - step / 300)).astype(np.uint8) for step in range(59)])
    assert psnrs(frames, linear(frames)[1]).min() >= 35


@pytest.mark.parametrize("axis", [0, 1])
def test_fine_stripes_that_appear_between_key_frames_are_sent(axis):
    flat = np.full((64, 64), 120, np.uint8)
    frames = gray_frames([flat, flat + (np.indices(flat.shape)[axis] % 2 * 12).astype(np.uint8)])
    assert psnrs(frames, linear(frames)[1])[1] >= 38


@pytest.mark.parametrize("mode", MODES[::3])
def test_planes_that_are_views_give_the_same_stream(mode):
    frames = walkers(2, 70, 50, gray=True)
    views = gray_frames([np.pad(f.picture.planes[0], 3).T.copy().T[3:-3, 3:-3] for f in frames])
    ours, theirs = (recording(each, **mode)[1].payload for each in (frames, views))
    assert ours == theirs


def test_a_plane_of_the_wrong_size_is_refused():
    picture = Picture(PictureFormat(64, 64, gray=True), (np.zeros((64, 96), np.uint8),))
    with pytest.raises(SparsecamError, match="sizes that its format gives"):
        recording([Frame(picture, 0)])


def test_a_still_scene_sends_almost_nothing_between_key_frames():
    frames = gray_frames([walkers(1)[0].picture.planes[0]] * 125)
    _, *chunks, _ = recording(frames)
    assert [chunk.first_frame for chunk in chunks if chunk.format] == [0, 60, 120]
    assert max(len(pack(chunk)) for chunk in chunks if not chunk.format) < 50


@pytest.mark.parametrize(("ratio", "count"), [(16, 59), (25, 37), (50, 18), (100, 9)])
@pytest.mark.parametrize("sensing", list(Sensing))
def test_cr_follows_the_papers_schedule_in_every_plane(sensing, ratio, count):
    stream = Stream(moving_frames(20, 64, 64), EdgeOptions(cr=ratio, sensing=sensing), 100_000)
    assert stream.measurements == (4 + 1 + 1) * 2 * (204 + 9 * count)


@pytest.mark.parametrize(("sensing", "count"), [(Sensing.learned, 337), (Sensing.ccn, 4 * 84)])
def test_rate_takes_the_floor_of_its_share_of_each_block(sensing, count):
    frames = moving_frames(3, 32, 32, gray=True)
    assert Stream(frames, EdgeOptions(rate=0.33, sensing=sensing), 1).measurements == 3 * count


def test_a_fixed_schedules_step_costs_under_five_hundredths_of_a_db():
    frames = walkers(1, gray=True)
    luma = frames[0].picture.planes[0]
    block_map = shipped_learned().at(337)
    exact = block_map.invert(block_map.sense(to_blocks(luma.astype(np.float32) - 128, 32)))
    unquantised = (from_blocks(exact, luma.shape) + 128).round().clip(0, 255).astype(np.uint8)
    assert psnr_db(luma, unquantised) - psnrs(frames, linear(frames, rate=0.33)[1])[0] < 0.05


def test_blocks_under_a_detection_get_a_finer_step():
    hello, chunk, _ = recording(walkers(1), objects=lambda _: one_box((40, 40, 90, 60)))
    (frame,) = ChunkDecoder(hello, shipped_learned()).decode(chunk)
    steps = frame.planes[0].steps.reshape(4, 5)
    assert np.argwhere(steps < steps.max()).tolist() == [[1, 1], [1, 2]]


def test_a_change_of_size_starts_a_key_frame():
    frames = moving_frames(2, 64, 48) + [
        replace(f, time_us=f.time_us + 10**6) for f in moving_frames(2, 35, 21)
    ]
    pictures = linear(frames)[1]
    assert [p.format for p in pictures] == [f.picture.format for f in frames]
    assert psnrs(frames, pictures).min() > 33


def test_a_chunk_without_the_one_before_is_refused_until_a_key_frame():
    hello, *chunks, _ = recording(moving_frames(13), cr=25)
    decoder = ChunkDecoder(hello, shipped_learned())
    assert len(list(decoder.decode(chunks[0]))) == 3
    for chunk in chunks[2:4]:
        with pytest.raises(ProtocolError, match="missing or damaged"):
            list(decoder.decode(chunk))
    assert [frame.notes.index for frame in decoder.decode(chunks[4])] == [10, 11, 12]


@given(st.binary(max_size=400), st.sampled_from([{}, {"cr": 50}]))
def test_any_payload_gives_finite_values_or_a_protocol_error(payload, mode):
    hello, chunk, _ = recording(moving_frames(3), **mode)
    with suppress(ProtocolError):
        for frame in ChunkDecoder(hello, shipped_learned()).decode(replace(chunk, payload=payload)):
            assert all(np.isfinite(plane.values).all() for plane in frame.planes)
