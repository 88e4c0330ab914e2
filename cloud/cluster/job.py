"""What runs on a worker: the local path's own code, on one run of chunks."""

from __future__ import annotations

import hashlib
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile

from cloud.csvideonet.model import SHIPPED_WEIGHTS
from cloud.decoders import Decoder, open_decoder
from cloud.options import DecoderOptions
from cloud.reconstruction import RestoredFrame
from cloud.restoration import Restoration
from protocol.errors import ProtocolError, SparsecamError
from protocol.messages import Chunk, Hello
from trt_engines.backend import Backend

_of_thread = threading.local()  # a decoder belongs to the thread that opened it


@dataclass(frozen=True)
class Decoding:
    options: DecoderOptions
    backend: Backend
    weights_digest: str


@dataclass(frozen=True)
class Job:
    """`chunks` start at a key frame. The last may be the next run's first, to look ahead to."""

    decoding: Decoding
    hello: Hello
    chunks: tuple[Chunk, ...]
    frames: range


def weights_digest(options: DecoderOptions) -> str:
    paths = sorted((options.weights or SHIPPED_WEIGHTS).rglob("*.onnx"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


def _decoder(decoding: Decoding) -> Decoder:
    decoders: dict[Decoding, Decoder] = vars(_of_thread).setdefault("decoders", {})
    if decoding not in decoders:
        if weights_digest(decoding.options) != decoding.weights_digest:
            raise SparsecamError(
                "a worker has other weights: install the same version of sparsecam on every "
                "worker, and give each any --weights folder at the same path"
            )
        decoders[decoding] = open_decoder(decoding.options, decoding.backend)
    return decoders[decoding]


def restore_run(job: Job) -> list[RestoredFrame]:
    restoration = Restoration(job.hello, _decoder(job.decoding), job.frames.start)

    def restored() -> Iterator[RestoredFrame]:
        for chunk in job.chunks:
            with suppress(ProtocolError):  # its frames go missing, which the caller notices
                yield from restoration.add(chunk)
        if job.chunks[-1].end_frame <= job.frames.stop:  # or it would restore the next run too
            yield from restoration.flush()
        yield from restoration.drain()

    return list(takewhile(lambda frame: frame.notes.index in job.frames, restored()))
