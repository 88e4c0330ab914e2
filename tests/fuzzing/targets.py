"""Our parsers, each as a function of bytes that may raise only the errors that users are shown."""

import hashlib
import sqlite3
import zlib
from contextlib import closing, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from cloud.check import check_store
from cloud.intake import Arrival, Intake
from cloud.store import Query, StoreReader, StoreWriter, segments
from edge import spool_file
from edge.options import Sensing
from edge.spool import Spool
from protocol.chunks import ChunkDecoder
from protocol.delivery import Sender, first_greeting
from protocol.errors import ProtocolError, SparsecamError
from protocol.messages import FIRST_LOSS_NUMBER, Ack, Bookmark, Loss, pack, unpack
from protocol.sensing.operators import operator_from_bytes
from tests.clips import moving_frames
from tests.streams import one_box, recording, status_of

SEPARATOR = b"\xc1\xc1"  # never used by msgpack


@cache
def recordings():
    """With fixed ids and times, so that a kept input means the same in every run."""
    modes = ({}, {"cr": 25}, {"sensing": Sensing.bernoulli}, {"rate": 0.1})
    made = [recording(moving_frames(5, 40, 24), objects=lambda _: one_box(), **m) for m in modes]
    return [
        [replace(m, recording=b"12345678") for m in (replace(hello, started_us=1), *rest)]
        for hello, *rest in made
    ]


def conversation():
    hello, *chunks, end = recordings()[2]
    loss = Loss(hello.recording, FIRST_LOSS_NUMBER, 5, 9, "spool_full")
    extras = [status_of(hello, elapsed_us=5), Bookmark(hello.recording, 0, 7), loss]
    chunks[1] = replace(chunks[1], missed=(1, 0), after_outage=True)
    return [pack(message) for message in (first_greeting(hello), *chunks, *extras, end)]


def message(data):
    with suppress(ProtocolError):
        parsed = unpack(data)
        assert unpack(pack(parsed)) == parsed


def payload(data):
    """The first byte picks a mode, and whether the payload is a key frame's or a later one's."""
    choice, data = (data or b"\0")[0], data[1:]
    hello, first, second, *_ = recordings()[choice % 4]
    decoder = ChunkDecoder(hello, operator_from_bytes(hello.operator))
    chunks = (
        [first, replace(second, payload=data)] if choice & 4 else [replace(first, payload=data)]
    )
    with suppress(ProtocolError):
        for chunk in chunks:
            list(decoder.decode(chunk))


def _read_back(folder):
    with StoreReader(folder) as store:
        store.camera_states()
        store.search(Query(), 5)
        for found in (r for camera in store.cameras() for r in store.recordings(camera)):
            assert all(gap.frames >= 0 for gap in store.gaps(found))
            list(store.notes(found, store.frame_count(found)))


def intake(data):
    """Messages through the cloud's checks, into a store and out again."""
    with TemporaryDirectory() as name:
        with StoreWriter(Path(name)) as store:
            cloud = Intake(store)
            cloud.answer([Arrival(part) for part in data.split(SEPARATOR)], 0)
            assert not cloud._last_failure
        _read_back(Path(name))


def segment(data):
    """After an odd first byte come messages, which get sound checksums; otherwise a raw file."""
    with TemporaryDirectory() as name:
        (folder := Path(name)).joinpath("segments").mkdir()
        if data[:1] and data[0] % 2:
            segments.append(folder, 1, data[1:].split(SEPARATOR), 1)
        else:
            segments.segment_path(folder, 1).write_bytes(data[1:])
        with suppress(SparsecamError):
            (check_store if zlib.crc32(data) % 8 == 0 else _read_back)(folder)


def spool(data):
    """`data` is a list of changes to a sound file: two bytes for a place, and one for its value."""
    content = bytearray(_sound_spool())
    for start in range(0, len(data) - 2, 3):
        content[int.from_bytes(data[start : start + 2], "big") % len(content)] = data[start + 2]
    with TemporaryDirectory() as name, suppress(SparsecamError):
        Path(name, _SPOOL_NAME).write_bytes(content)
        with Spool(Path(name), "gate", spool_file.JOURNAL_BYTES) as opened:
            sender = Sender(opened)
            for _ in range(4):
                opened.backlog(b"12345678")
                for sent in map(unpack, sender.due(0)):
                    sender.receive(Ack(sent.recording, sent.number), 0)


_SPOOL_NAME = hashlib.sha256(b"gate").hexdigest()[:16] + ".sqlite"


@cache
def _sound_spool():
    hello, *chunks, _ = recordings()[2]
    with TemporaryDirectory() as name:
        with Spool(Path(name), "gate", spool_file.JOURNAL_BYTES + 100_000) as sound:
            sound.begin(hello)
            for chunk in chunks:
                sound.add(chunk)
        with closing(sqlite3.connect(sound.path)) as db:  # small pages leave little dead space
            db.executescript("PRAGMA journal_mode = DELETE; PRAGMA page_size = 512; VACUUM;")
        return sound.path.read_bytes()


def _raw_segment():
    with TemporaryDirectory() as name:
        (Path(name) / "segments").mkdir()
        segments.append(Path(name), 1, conversation(), 1)
        return segments.segment_path(Path(name), 1).read_bytes()


def seeds(target):
    return {
        message: conversation,
        payload: lambda: [
            bytes([mode + 4 * later]) + messages[1 + later].payload
            for mode, messages in enumerate(recordings())
            for later in (0, 1)
        ],
        intake: lambda: [SEPARATOR.join(conversation())],
        segment: lambda: [b"\1" + SEPARATOR.join(conversation()), b"\0" + _raw_segment()],
        spool: lambda: [b"", bytes(range(30))],
    }[target]()


TARGETS = {target.__name__: target for target in (message, payload, intake, segment, spool)}
