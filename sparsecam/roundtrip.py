"""Both ends in one process, with no link: frames to wire bytes, and wire bytes to pictures."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from cloud.decoders import Decoder
from cloud.reconstruction import Reconstruction
from edge.options import EdgeOptions
from edge.rate import plan_rate
from protocol.chunks import ChunkDecoder, ChunkEncoder
from protocol.delivery import first_greeting
from protocol.detections import Detections
from protocol.link import HANDSHAKE_BYTES, wire_bytes
from protocol.messages import Chunk, End, pack, unpack_as
from protocol.pictures import Frame, Picture


class Stream:
    """The chunks that an edge without a detector sends for `frames`, as `messages`."""

    def __init__(self, frames: Iterable[Frame], options: EdgeOptions, interval_us: int) -> None:
        plan = plan_rate(options)
        self._hello, self._operator = plan.hello(options.camera, interval_us, ()), plan.operator
        encoder = ChunkEncoder(self._hello, plan.operator)
        chunks = [
            chunk for frame in frames for chunk in encoder.add(frame, Detections(), plan.step)
        ]
        self.messages = [pack(chunk) for chunk in chunks + encoder.flush()]
        self.measurements = encoder.measurements

    @property
    def wire_bytes(self) -> int:
        """All that an edge sends for this recording, from the handshake to the end marker."""
        end = End(self._hello.recording, len(self.messages) + 1)
        messages = [pack(first_greeting(self._hello)), *self.messages, pack(end)]
        return HANDSHAKE_BYTES + sum(map(wire_bytes, messages))

    def restore(self, decoder: Decoder) -> Iterator[Picture]:
        chunks, reconstruction = ChunkDecoder(self._hello, self._operator), Reconstruction(decoder)
        for message in self.messages:
            for frame in chunks.decode(unpack_as(Chunk, message)):
                yield from (restored.picture for restored in reconstruction.add(frame))
        yield from (restored.picture for restored in reconstruction.flush())
