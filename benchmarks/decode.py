"""Wire bytes to pictures: CSVideoNet beside the paper's architecture, then the other decoders."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial

from benchmarks.children import in_a_child, skipped_without_memory
from benchmarks.clips import Clip
from benchmarks.paper import write_untrained
from benchmarks.rows import Row
from benchmarks.setup import Setup
from benchmarks.timing import quickest_seconds
from cloud.decoders import Decoder, open_decoder
from cloud.options import DecoderName, DecoderOptions
from edge.options import EdgeOptions, Sensing
from sparsecam.roundtrip import Stream
from trt_engines.backend import Backend

SMALL_FRAMES, WHOLE_FRAMES = 200, 30
ROUNDS = 3
PEER = "the paper's architecture"
AT_CR_25 = EdgeOptions(cr=25, gray=True)
# Cameras, frames of each, and rounds. A CPU takes a good part of a second for each frame.
CROWD_ON_GPU, CROWD_ON_CPU = (8, 60, ROUNDS), (2, 10, 1)


def _fps(runs: list[tuple[Stream, Decoder]], rounds: int = ROUNDS) -> list[float]:
    def restore(stream: Stream, decoder: Decoder) -> None:
        deque(stream.restore(decoder), 0)

    works = {index: partial(restore, *run) for index, run in enumerate(runs)}
    return [runs[i][0].end.frames / s for i, s in quickest_seconds(works, rounds).items()]


def _beside_the_paper(setup: Setup, case: str, clip: Clip) -> Row:
    weights = setup.paper or write_untrained(setup.workspace / "paper")
    with ExitStack() as stack:
        ours = stack.enter_context(closing(open_decoder(setup.decoding(), setup.backend)))
        backend = Backend(ours.backend_name)
        theirs = stack.enter_context(
            closing(open_decoder(DecoderOptions(weights=weights), backend))
        )
        sensed_its_way = clip.stream(replace(AT_CR_25, sensing=Sensing.bernoulli))
        fps, peer_fps = _fps([(clip.stream(AT_CR_25), ours), (sensed_its_way, theirs)])
        return Row(case, fps, "fps", ours.backend_name, PEER, peer_fps)


def _alone(setup: Setup, case: str, stream: Stream, options: DecoderOptions) -> Row:
    with closing(open_decoder(options, setup.backend)) as decoder:
        return Row(case, _fps([(stream, decoder)], 2)[0], "fps", decoder.backend_name)


def _crowd(setup: Setup, case: str, options: EdgeOptions) -> Row:
    with closing(open_decoder(setup.decoding(), setup.backend)) as decoder:
        on_cpu = decoder.backend_name == Backend.onnxruntime
        cameras, frames, rounds = CROWD_ON_CPU if on_cpu else CROWD_ON_GPU
        clip = Clip.read(setup.clips[0], frames, gray=options.gray).there_and_back(frames)
        stream = clip.resized(1920, 1080).stream(options)

        deque(clip.centre(64).stream(options).restore(decoder), 0)  # loads the kernels

        def restore() -> None:
            deque(zip(*(stream.restore(decoder) for _ in range(cameras)), strict=True), 0)

        fps = cameras * frames / quickest_seconds({case: restore}, rounds)[case]
        return Row(case, fps, "fps", decoder.backend_name, size="1080p", cameras=cameras)


def measure(setup: Setup) -> Iterator[Row]:
    small = Clip.read(setup.clips[0], WHOLE_FRAMES, gray=True).centre(160)
    small, whole = small.there_and_back(SMALL_FRAMES), Clip.read(setup.clips[0], WHOLE_FRAMES)
    decodings = setup.networks() | {
        name.value: setup.decoding(name) for name in (DecoderName.omp, DecoderName.linear)
    }
    for clip, mode, options in ((small, "cr25", AT_CR_25), (whole, "default", EdgeOptions())):
        form = clip.pictures[0].format
        for name, decoding in decodings.items():
            if not setup.wants(case := f"{form.width}x{form.height}-{mode}-{name}"):
                continue
            if clip is small and name == DecoderName.csvideonet:
                yield _beside_the_paper(setup, case, clip)
            else:
                yield _alone(setup, case, clip.stream(options), decoding)
    for mode, options in (("cr25", AT_CR_25), ("default", EdgeOptions())):
        if setup.wants(case := f"1080p-{mode}-cameras"):
            with skipped_without_memory(case):
                row, peak_mb = in_a_child(partial(_crowd, setup, case, options))
                yield replace(row, peak_mb=peak_mb)
