"""The messages between edge and cloud, and their msgpack form. docs/formats.md describes them.

A recording is one run of one edge. Its messages are numbered: `Hello` is 0, the chunks follow, and
`End` comes last; a `Loss` is numbered apart. Each is acknowledged on its own once it is durable.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, is_dataclass
from functools import cache, cached_property
from types import UnionType
from typing import Any, ClassVar, Literal, NoReturn, TypeVar, get_args, get_origin, get_type_hints

import msgpack
import numpy as np
from numpy.typing import NDArray

from protocol.codec.layout import MAX_GROUP, Schedule
from protocol.detections import Detections
from protocol.errors import ProtocolError, SparsecamError
from protocol.pictures import MAX_INTERVAL_US, PictureFormat

VERSION = 1
MAX_MESSAGE_BYTES = 32 << 20  # a 4K frame of pure noise at the finest step fits twice
MAX_NAME_LENGTH = 100
MAX_LABELS = 4096
MAX_OBJECTS = 1000
RECORDING_ID_BYTES = 8
FIRST_LOSS_NUMBER = 1 << 48

_MAX_INTEGER = 1 << 56
_OBJECT = np.dtype([("label", "<u2"), ("score", "<u2"), ("box", "<u2", 4)])
_SCORE_UNITS = 65535
_BOX_UNITS = 3  # a pixel; the widest picture still fits in 16 bits


def check_name(name: str, what: str) -> None:
    if not (0 < len(name) <= MAX_NAME_LENGTH and name.isprintable() and name == name.strip()):
        raise ProtocolError(
            f"a {what} must be 1 to {MAX_NAME_LENGTH} printable characters with no space at "
            f"either end, not {name[:MAX_NAME_LENGTH]!r}"
        )


@dataclass(frozen=True)
class Hello:
    """Opens a recording. `operator` is left out until the cloud asks for it."""

    version: int
    recording: bytes
    camera: str
    started_us: int  # the edge's clock, since 1970
    frame_interval_us: int
    labels: tuple[str, ...]
    schedule: Schedule
    operator_digest: bytes
    operator: bytes | None

    number: ClassVar[int] = 0

    def __post_init__(self) -> None:
        check_name(self.camera, "camera name")
        if len(self.labels) > MAX_LABELS:
            raise ProtocolError(f"a detector may have {MAX_LABELS} classes at most")
        for label in self.labels:
            check_name(label, "class name")
        if len(self.recording) != RECORDING_ID_BYTES:
            raise ProtocolError(f"a recording id has {RECORDING_ID_BYTES} bytes")
        if not 0 < self.frame_interval_us <= MAX_INTERVAL_US:
            raise ProtocolError("the frame interval must be from a microsecond to ten minutes")


@dataclass(frozen=True)
class Chunk:
    """Consecutive frames. It has a `format` if and only if the first of them is a key frame.

    Frames that a live camera dropped keep their numbers, so `first_frame` may be one of them.
    """

    recording: bytes
    number: int
    first_frame: int
    format: PictureFormat | None
    time_steps_us: tuple[int, ...]  # the first frame's time, then each one's distance from the last
    objects: tuple[bytes | None, ...]  # None where a frame holds the objects of the one before
    payload: bytes
    missed: tuple[int, ...] = ()  # frames dropped before each of these; empty if there are none
    after_outage: bool = False

    def __post_init__(self) -> None:
        if not (self.number > 0 and 0 < len(self.objects) == len(self.time_steps_us) <= MAX_GROUP):
            raise ProtocolError(f"a chunk needs a number and 1 to {MAX_GROUP} whole frames")
        if not all(self.time_steps_us[1:]) or sum(self.time_steps_us) >= _MAX_INTEGER:
            raise ProtocolError("a chunk's frame times must rise")
        if len(self.missed) not in (0, len(self.objects)) or self.end_frame >= _MAX_INTEGER:
            raise ProtocolError("a chunk counts the dropped frames before each frame, or none")
        if self.number >= FIRST_LOSS_NUMBER:
            raise ProtocolError("a chunk's number is out of range")

    @property
    def end_frame(self) -> int:
        return self.first_frame + len(self.objects) + sum(self.missed)

    @cached_property
    def packed(self) -> bytes:
        """Kept, as the byte count, the congestion watch and the spool all want it."""
        return _packed(self)


@dataclass(frozen=True)
class Loss:
    """The edge gave up these frames. Any of them that reached the cloud before are not lost."""

    recording: bytes
    number: int
    first_frame: int
    end_frame: int
    reason: Literal["spool_full", "damaged"]

    def __post_init__(self) -> None:
        if self.number < FIRST_LOSS_NUMBER or self.first_frame >= self.end_frame:
            raise ProtocolError("a loss needs a number of its own and at least one frame")


@dataclass(frozen=True)
class End:
    """Closes a recording. It is sent once every earlier message has been acknowledged."""

    recording: bytes
    number: int
    frames: int
    cut_short: bool = False  # the edge died, and with it the frames that it had not yet spooled
    clock_stepped: bool = False  # the edge's clock jumped meanwhile


@dataclass(frozen=True)
class Status:
    """How an edge is doing. It is not answered, as the next one replaces it."""

    recording: bytes
    camera: str
    paced: bool  # its frames come in real time
    source: Literal["connecting", "streaming", "stalled"]
    backend: str | None  # the detector's
    elapsed_us: int | None  # since the first frame, on a clock that never steps
    settled: int  # no frame before this one is still in the spool
    spool_bytes: int
    bits_per_s: int  # sent since the last status
    lag_us: int  # from the spool to the acknowledgement, for the newest frames

    def __post_init__(self) -> None:
        check_name(self.camera, "camera name")
        check_name(self.backend or "none", "back end")


@dataclass(frozen=True)
class Bookmark:
    """The cloud's own note in a segment, of what earlier segments told it. It never travels."""

    recording: bytes
    reached: int  # earlier segments hold no frame from this one on
    started_us: int | None  # by the cloud's clock, once it has been measured


@dataclass(frozen=True)
class Ack:
    recording: bytes
    number: int


@dataclass(frozen=True)
class NeedHello:
    """The cloud lacks the recording or its operator, and wants the greeting in full."""

    recording: bytes


@dataclass(frozen=True)
class Refusal:
    reason: str
    passing: bool = False  # the same message will be welcome in a moment


@dataclass(frozen=True)
class Ping:
    """The cloud echoes it after its answers to everything that it received before."""

    count: int


Numbered = Hello | Chunk | Loss | End
Stored = Numbered | Bookmark
Message = Stored | Status | Ack | NeedHello | Refusal | Ping
M = TypeVar("M", Hello, Chunk, Status)
# The place is the tag on the wire.
_KINDS = (Hello, Chunk, End, Ack, NeedHello, Refusal, Ping, Loss, Status, Bookmark)


@cache
def _field_names(kind: Any) -> list[str]:
    return [field.name for field in fields(kind)]


def _values(record: Any) -> list[Any]:
    return [getattr(record, name) for name in _field_names(record.__class__)]


def pack(message: Message) -> bytes:
    return message.packed if isinstance(message, Chunk) else _packed(message)


def _packed(message: Message) -> bytes:
    return bytes(msgpack.packb([_KINDS.index(type(message)), *_values(message)], default=_values))


def wire_bytes(message: bytes) -> int:
    """The message with ZeroMQ's framing."""
    return len(message) + (2 if len(message) < 256 else 9)


def _mismatch(kind: Any, value: Any) -> NoReturn:
    raise ProtocolError(f"expected {getattr(kind, '__name__', kind)}, got {type(value).__name__}")


@cache
def _reader(kind: Any) -> Callable[[Any], Any]:
    """What makes a value an instance of the annotation `kind`. Integers are never negative."""
    origin, options = get_origin(kind), get_args(kind)
    if origin is UnionType:  # always X | None
        given = _reader(options[0])
        return lambda v: None if v is None else given(v)
    if origin is Literal:
        return lambda v: v if v in options else _mismatch(kind, v)
    if kind is int:
        return lambda v: v if type(v) is int and 0 <= v < _MAX_INTEGER else _mismatch(kind, v)
    if origin is tuple and options[-1] is ...:
        item = _reader(options[0])
        return lambda v: tuple(map(item, v)) if type(v) is tuple else _mismatch(kind, v)
    if origin is tuple:
        return _row_reader(kind, options, lambda *items: items)
    if is_dataclass(kind):
        hints = get_type_hints(kind)
        return _row_reader(kind, [hints[field.name] for field in fields(kind)], kind)
    return lambda v: v if type(v) is kind else _mismatch(kind, v)


def _row_reader(kind: Any, parts: Sequence[Any], make: Any) -> Callable[[Any], Any]:
    readers = [_reader(part) for part in parts]

    def read(row: Any) -> Any:
        if type(row) is not tuple or len(row) != len(readers):
            _mismatch(kind, row)
        return make(*[reader(value) for reader, value in zip(readers, row, strict=True)])

    return read


def unpack(data: bytes) -> Message:
    try:
        items = msgpack.unpackb(data, use_list=False, max_array_len=MAX_LABELS, max_map_len=0)
    except ValueError as error:
        raise ProtocolError("malformed message: not the msgpack of a sparsecam message") from error
    match items:
        case (0, int(version), *_) if version != VERSION:
            raise ProtocolError(
                f"the edge speaks protocol version {version} and this cloud version {VERSION}: "
                "upgrade the older one"
            )
        case (int(tag), *values) if 0 <= tag < len(_KINDS):
            try:
                message: Message = _reader(_KINDS[tag])(tuple(values))
            except SparsecamError as error:
                raise ProtocolError(f"malformed {_KINDS[tag].__name__}: {error}") from error
            return message
    raise ProtocolError("malformed message: no known tag")


def unpack_as(kind: type[M], data: bytes) -> M:
    message = unpack(data)
    if not isinstance(message, kind):
        raise ProtocolError(f"expected {kind.__name__}, got {type(message).__name__}")
    return message


def pack_objects(detections: Detections, labels: tuple[str, ...]) -> bytes | None:
    if detections.held:
        return None
    rows = np.empty(len(detections), _OBJECT)
    rows["label"] = [labels.index(label) for label in detections.labels]
    rows["score"] = np.rint(detections.scores * _SCORE_UNITS)
    rows["box"] = np.rint(detections.boxes * _BOX_UNITS)
    return rows.tobytes()


def check_objects(chunk: Chunk, labels: tuple[str, ...]) -> int:
    """Raises ProtocolError unless all of them can be unpacked. Returns how many there are."""
    return sum(len(_object_rows(data, labels)) for data in chunk.objects if data)


def _object_rows(data: bytes, labels: tuple[str, ...]) -> NDArray[Any]:
    if len(data) % _OBJECT.itemsize or len(data) > MAX_OBJECTS * _OBJECT.itemsize:
        raise ProtocolError(f"malformed Chunk: a frame holds 0 to {MAX_OBJECTS} whole objects")
    rows = np.frombuffer(data, _OBJECT)
    if max(rows["label"].tolist(), default=-1) >= len(labels):
        raise ProtocolError("malformed Chunk: an object's class is not in the greeting")
    return rows


def unpack_objects(data: bytes, labels: tuple[str, ...]) -> Detections:
    rows = _object_rows(data, labels)
    return Detections(
        rows["box"] / np.float32(_BOX_UNITS),
        rows["score"] / np.float32(_SCORE_UNITS),
        tuple(labels[index] for index in rows["label"].tolist()),
    )
