"""Each stage of one camera's way, run one after another, so that each has the whole machine."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import TypeVar

from benchmarks.children import in_a_child, skipped_without_memory
from benchmarks.footage import camera_file, looped
from benchmarks.rig.replay import Tape
from benchmarks.rows import Row
from benchmarks.setup import Setup
from benchmarks.timing import Stopwatch, with_latencies
from cloud.decoders import open_decoder
from cloud.reconstruction import Reconstruction
from cloud.store import StoreWriter
from cloud.writers import Mp4Writer
from edge.analysis import Analysis
from edge.encoder import Encoder
from edge.field_options import FieldOptions
from edge.rate import plan_rate
from edge.spool import Spool
from protocol.chunks import ChunkDecoder
from protocol.pictures import Frame

WARM_UP = 2  # frames that load and compile, and are in no figure
FEWEST, MOST = 3, 60  # frames after those; the most take in one key frame

Item = TypeVar("Item")


def _within(seconds: float, frames: Iterable[Item]) -> Iterator[Item]:
    frames = iter(frames)
    yield from islice(frames, WARM_UP)
    deadline_s = time.monotonic() + seconds
    yield from islice(frames, FEWEST)
    while time.monotonic() < deadline_s and (frame := next(frames, None)):
        yield frame


def _row(stage: str, seconds: list[float], backend: str) -> Row:
    timed = seconds[WARM_UP:]
    return with_latencies(Row(stage, 1 / fmean(timed), "fps", backend), timed)


def _chunk_row(stage: str, seconds: list[float], tape: Tape) -> Row:
    """Every frame of a chunk waits for all of its write."""
    waits = [s for s, chunk in zip(seconds, tape.chunks, strict=True) for _ in chunk.objects]
    return with_latencies(Row(stage, len(waits) / sum(seconds), "fps", "sqlite"), waits)


def _edge_stages(setup: Setup, path: Path, folder: Path) -> tuple[list[Row], Tape]:
    options, watch, chunks = replace(setup.sending(), detect_every=1), Stopwatch[str](), []
    plan = plan_rate(options)
    analysis = Analysis(options, plan, setup.backend)
    encoder = Encoder(hello := plan.hello(options.camera, setup.interval_us, analysis.labels), plan)
    frames = watch.each("read", looped(path, WARM_UP + MOST, setup.interval_us))
    already_read: deque[Frame] = deque()
    with closing(analysis(iter(already_read.popleft, None))) as analysed:
        for frame in _within(setup.seconds, frames):
            already_read.append(frame)
            with watch.timing("detect"):
                each = next(analysed)
            with watch.timing("encode"):
                chunks += encoder.add(frame, each.detections, measured=each.measured)
    backends = {"read": "ffmpeg", "detect": analysis.detector_backend, "encode": "numba"}
    rows = [_row(stage, watch.seconds[stage], name) for stage, name in backends.items() if name]

    tape = Tape(hello, chunks + encoder.chunks.flush())
    with Spool(folder / "spool", options.camera, FieldOptions().spool_bytes) as spool:
        spool.begin(hello)
        for chunk in tape.chunks:
            with watch.timing("spool"):
                spool.add(chunk)
    return [*rows, _chunk_row("spool", watch.seconds["spool"], tape)], tape


def _cloud_stages(setup: Setup, tape: Tape, folder: Path) -> list[Row]:
    watch = Stopwatch[str]()
    with StoreWriter(folder / "store") as store:
        store.add(tape.hello, [tape.hello])
        for chunk in tape.chunks:
            with watch.timing("store"):
                store.add(tape.hello, [chunk])

    chunks = ChunkDecoder(tape.hello, plan_rate(setup.sending()).operator)
    measured = watch.each("unpack", (f for chunk in tape.chunks for f in chunks.decode(chunk)))
    with (
        closing(open_decoder(setup.decoding(), setup.backend)) as decoder,
        Mp4Writer(folder / "video.mp4", setup.interval_us) as video,
    ):
        reconstruction = Reconstruction(decoder)
        for frame in _within(setup.seconds, measured):
            with watch.timing("decode"):
                restored = [*reconstruction.add(frame), *reconstruction.drain()]
            with watch.timing("mp4"):
                for each in restored:
                    video.write(each.frame(boxes=False))
        backends = {"unpack": "numba", "decode": decoder.backend_name, "mp4": "x264"}
    rows = (_row(stage, watch.seconds[stage], backend) for stage, backend in backends.items())
    return [_chunk_row("store", watch.seconds["store"], tape), *rows]


def measure(setup: Setup) -> Iterator[Row]:
    """A row's memory is that of the process of its end."""
    for size in setup.chosen_sizes:

        def sized(rows: list[Row], peak_mb: float, name: str = size.name) -> list[Row]:
            return [replace(r, case=f"{name}-{r.case}", size=name, peak_mb=peak_mb) for r in rows]

        with (
            TemporaryDirectory(dir=setup.workspace) as folder,
            skipped_without_memory(f"the rest of {size.name}"),
        ):
            edge = partial(_edge_stages, setup, camera_file(setup, size), Path(folder))
            (rows, tape), peak_mb = in_a_child(edge)
            yield from sized(rows, peak_mb)
            yield from sized(*in_a_child(partial(_cloud_stages, setup, tape, Path(folder))))
