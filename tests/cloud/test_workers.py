from contextlib import closing
from itertools import repeat
from threading import Barrier

import pytest

from cloud.blockwise import BlockwiseTrack, recover_linearly
from cloud.decoders import Decoder, open_decoder
from cloud.options import DecoderOptions
from cloud.reconstruction import Reconstruction
from cloud.workers import Threads
from edge.options import EdgeOptions, Sensing
from protocol.errors import SparsecamError
from sparsecam.roundtrip import Stream
from tests.clips import same_planes
from tests.streams import walkers
from trt_engines.backend import Backend

MODES = [{}, {"sensing": Sensing.ccn}, {"cr": 25}, {"rate": 0.1}]


def stream_of(count, **options):
    return Stream(walkers(count, 64, 64), EdgeOptions(**options), 100_000)


@pytest.fixture(scope="module")
def decoders():
    with (
        closing(open_decoder(DecoderOptions(), Backend.onnxruntime, threads=1)) as one,
        closing(open_decoder(DecoderOptions(), Backend.onnxruntime, threads=5)) as five,
    ):
        yield one, five


class Watched(Decoder):
    """The linear decoder on two threads, which calls `watch` with the count of each recovery."""

    def __init__(self, watch):
        self.workers, self._watch = Threads(2), watch

    def track(self, layout, plane):
        def recover(operator, values):
            self._watch(values.shape[1])
            return recover_linearly(operator, values)

        track = BlockwiseTrack(layout, recover)
        track.workers = self.workers
        return track

    def close(self):
        self.workers.close()


def test_cameras_at_once_on_any_number_of_threads_give_the_same_pictures(decoders):
    streams = [stream_of(23, **mode) for mode in MODES]
    alone = [list(stream.restore(decoders[0])) for stream in streams]
    together = zip(*(stream.restore(decoders[1]) for stream in streams), strict=True)
    for expected, pictures in zip(zip(*alone, strict=True), together, strict=True):
        assert all(map(same_planes, expected, pictures))


@pytest.mark.parametrize("mode", MODES, ids=str)
def test_draining_gives_every_frame_that_does_not_need_a_later_one(decoders, mode):
    reconstruction, restored = Reconstruction(decoders[1]), []
    for index, frame in enumerate(stream_of(12, **mode).measured()):
        restored += [*reconstruction.add(frame), *reconstruction.drain()]
        due = index // 10 * 10 if "cr" in mode else index + 1
        assert [each.notes.index for each in restored] == list(range(due))


def test_a_stream_has_no_more_groups_under_way_than_threads(decoders):
    reconstruction, restored = Reconstruction(decoders[0]), 0
    for frame in stream_of(41, cr=100).measured():
        restored += len(list(reconstruction.add(frame)))
    assert restored == 30


def test_groups_are_restored_at_the_same_time():
    stream = Stream(walkers(20, 64, 64, gray=True), EdgeOptions(cr=25), 100_000)
    both, others = Barrier(2, timeout=30), stream.hello.schedule.other_count
    with closing(Watched(lambda count: count == others and both.wait())) as decoder:
        assert len(list(stream.restore(decoder))) == 20


@pytest.mark.parametrize("mode", [{"cr": 25}, {"sensing": Sensing.ccn}], ids=str)
def test_a_failure_on_a_worker_reaches_the_caller_and_blocks_nothing(mode):
    def fail(count):
        raise MemoryError

    with closing(Watched(fail)) as decoder, pytest.raises(MemoryError):
        list(stream_of(31, **mode).restore(decoder))


def test_a_job_stops_when_its_reader_is_dropped_or_the_workers_are_closed():
    workers = Threads(1)
    workers.begin(zero for zero in repeat(0))
    endless = workers.begin(zero for zero in repeat(0))
    assert next(endless) == 0
    workers.close()
    with pytest.raises(SparsecamError, match="closed"):
        sum(endless)


def test_a_closed_decoder_refuses_frames_and_never_blocks():
    decoder = Watched(lambda _: None)
    reconstruction = Reconstruction(decoder)
    decoder.close()
    for frame in stream_of(3, sensing=Sensing.ccn).measured():
        with pytest.raises(SparsecamError, match="closed"):
            list(reconstruction.add(frame))
