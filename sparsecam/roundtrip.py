"""Both ends in one process, with no link: frames to wire bytes, and wire bytes to pictures."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat

from cloud.decoders import Decoder
from cloud.reconstruction import Reconstruction
from edge.encoder import Encoder
from edge.options import EdgeOptions
from edge.rate import plan_rate
from protocol.chunks import ChunkDecoder, MeasuredFrame
from protocol.delivery import first_greeting
from protocol.detections import Detections
from protocol.link import HANDSHAKE_BYTES
from protocol.messages import Chunk, End, Message, pack, unpack_as, wire_bytes
from protocol.pictures import Frame, Picture


class Stream:
    """The `chunks` that an edge sends for `frames`, given their `objects` or with no detector."""

    def __init__(
        self,
        frames: Iterable[Frame],
        options: EdgeOptions,
        interval_us: int,
        objects: Sequence[Detections] | None = None,
        labels: tuple[str, ...] = (),
    ) -> None:
        plan = plan_rate(options)
        self.hello, self.operator = plan.hello(options.camera, interval_us, labels), plan.operator
        encoder = Encoder(self.hello, plan)
        pairs = zip(frames, objects or repeat(Detections()), strict=False)
        self.chunks = [chunk for pair in pairs for chunk in encoder.add(*pair)]
        self.chunks += encoder.chunks.flush()
        self.end = End(self.hello.recording, len(self.chunks) + 1, encoder.chunks.next_frame)
        self.measurements = encoder.chunks.measurements

    @property
    def wire_bytes(self) -> int:
        """All that an edge sends for this recording, from handshake to end marker, but statuses."""
        messages: list[Message] = [first_greeting(self.hello), *self.chunks, self.end]
        return HANDSHAKE_BYTES + sum(wire_bytes(pack(message)) for message in messages)

    def measured(self) -> Iterator[MeasuredFrame]:
        chunks = ChunkDecoder(self.hello, self.operator)
        for chunk in self.chunks:
            yield from chunks.decode(unpack_as(Chunk, pack(chunk)))

    def restore(self, decoder: Decoder) -> Iterator[Picture]:
        reconstruction = Reconstruction(decoder)
        for frame in self.measured():
            yield from (restored.picture for restored in reconstruction.add(frame))
        yield from (restored.picture for restored in reconstruction.flush())
