"""Frames to chunks and back: where key frames fall, and where one chunk ends."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from protocol.codec.entropy import UpdateModel
from protocol.codec.layout import Layout
from protocol.codec.payloads import PayloadReader, PayloadWriter
from protocol.codec.sampler import Aim, Sampler
from protocol.codec.state import new_state
from protocol.codec.update import MeasuredPlane
from protocol.detections import Detections
from protocol.errors import ProtocolError
from protocol.messages import Chunk, Hello, pack, pack_objects, unpack_objects, wire_bytes
from protocol.pictures import Frame, PictureFormat
from protocol.sensing.operators import Operator

# Both are measured on the source, never on a clock, so pacing cannot change a file's stream.
CHUNK_SPAN_US = 250_000
CHUNK_FULL_BYTES = 64 << 10


class ChunkEncoder:
    """Turns one recording's frames into its chunks."""

    def __init__(self, hello: Hello, operator: Operator) -> None:
        self.frames = 0
        self.next_frame = 0  # dropped frames take numbers too
        self.measurements = 0
        self._hello, self._operator = hello, operator
        self._format: PictureFormat | None = None
        self._age = 0  # frames since the key frame, that one included
        self._chunks = self._flushed_bytes = 0
        self._writer = PayloadWriter()
        self._times_us: list[int] = []
        self._objects: list[bytes | None] = []
        self._missed: list[int] = []
        self._after_outage = False

    @property
    def frames_until_key(self) -> int:
        """Zero if the next frame is a key frame. A change of format also makes one."""
        return -self._age % self._hello.schedule.group

    @property
    def wire_bytes(self) -> int:
        """What the chunks so far take on the wire, with the coded part of the one in the making."""
        return self._flushed_bytes + self._writer.size_bytes

    def restart(self) -> list[Chunk]:
        """Makes the next frame a key frame. Returns the chunk that this completes."""
        chunks, self._age = self.flush(), 0
        return chunks

    def add(
        self,
        frame: Frame,
        detections: Detections,
        aim: Aim,
        measured: Callable[[bool], NDArray[np.float32]] | None = None,
    ) -> list[Chunk]:
        """Returns the chunks that this frame completes.

        `measured` is told whether it is a key frame, and gives what `Sensor.sense` takes.
        """
        hello, picture = self._hello, frame.picture
        chunks = self.flush() if frame.after_outage else []
        if picture.format != self._format:
            chunks += self.flush()
            self._format, self._age = picture.format, 0
            self._layout = Layout(picture.format, self._operator, hello.schedule)
            self.sampler = Sampler(self._layout)
        if key := self.frames_until_key == 0:
            self._model, self._age = UpdateModel(self._layout), 0

        rows = measured(key) if measured else None
        update = self.sampler.sample(picture, aim, key=key, measured=rows)
        self._model.write(self._writer, update)
        self._times_us.append(frame.time_us)
        self._objects.append(pack_objects(detections, hello.labels))
        self._missed.append(frame.missed)
        self._after_outage |= frame.after_outage
        self._age += 1
        self.frames += 1
        self.next_frame += 1 + frame.missed
        self.measurements += len(update.levels)
        if (
            self._age == hello.schedule.group
            or frame.time_us + hello.frame_interval_us - self._times_us[0] >= CHUNK_SPAN_US
            or self._writer.size_bytes >= CHUNK_FULL_BYTES
        ):
            chunks += self.flush()
        return chunks

    def flush(self) -> list[Chunk]:
        """Returns the chunk in the making, if there is one."""
        times = self._times_us
        if not times:
            return []
        self._chunks += 1
        chunk = Chunk(
            self._hello.recording,
            self._chunks,
            self.next_frame - len(times) - sum(self._missed),
            self._format if self._age == len(times) else None,
            tuple(now - before for before, now in zip([0, *times], times, strict=False)),
            tuple(self._objects),
            self._writer.take_bytes(),
            tuple(self._missed) if any(self._missed) else (),
            self._after_outage,
        )
        self._times_us, self._objects = [], []
        self._missed, self._after_outage = [], False
        self._flushed_bytes += wire_bytes(pack(chunk))
        return [chunk]


@dataclass(frozen=True, eq=False)
class FrameNotes:
    """What a chunk says about a frame, apart from its measurements."""

    index: int
    time_us: int
    detections: Detections


def read_notes(chunk: Chunk, hello: Hello, last: Detections) -> list[FrameNotes]:
    """`last` are the objects of the frame before the chunk, which its first frames may hold."""
    notes: list[FrameNotes] = []
    times_us, missed = accumulate(chunk.time_steps_us), accumulate(chunk.missed)
    for time_us, packed in zip(times_us, chunk.objects, strict=True):
        last = replace(last, held=True) if packed is None else unpack_objects(packed, hello.labels)
        notes.append(FrameNotes(chunk.first_frame + len(notes) + next(missed, 0), time_us, last))
    return notes


@dataclass(frozen=True, eq=False)
class MeasuredFrame:
    notes: FrameNotes
    layout: Layout
    age: int  # 0 for a key frame
    planes: tuple[MeasuredPlane, ...]


class ChunkDecoder:
    """Turns one recording's chunks, in order, back into measurements."""

    def __init__(self, hello: Hello, operator: Operator) -> None:
        self._hello, self._operator = hello, operator
        self._follows: int | None = None  # the frame that can be decoded without a new key frame
        self._detections = Detections()

    def can_decode(self, chunk: Chunk) -> bool:
        return chunk.format is not None or chunk.first_frame == self._follows

    def decode(self, chunk: Chunk) -> Iterator[MeasuredFrame]:
        """Raises ProtocolError on a corrupt chunk, and on those after it until a key frame."""
        decodable, self._follows = self.can_decode(chunk), None
        if chunk.format is not None:
            self._layout = Layout(chunk.format, self._operator, self._hello.schedule)
            self._state, self._model = new_state(self._layout), UpdateModel(self._layout)
            self._age = 0
        elif not decodable:
            raise ProtocolError("it builds on a chunk that is missing or damaged")
        if self._age + len(chunk.objects) > self._hello.schedule.group:
            raise ProtocolError("it runs past the place of the next key frame")

        reader = PayloadReader(chunk.payload)
        for notes in read_notes(chunk, self._hello, self._detections):
            update = self._model.read(reader, key=self._age == 0)
            self._state.apply(update)
            self._detections = notes.detections
            yield MeasuredFrame(notes, self._layout, self._age, self._state.planes(update))
            self._age += 1
        self._follows = chunk.end_frame
