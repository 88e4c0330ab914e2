"""Segment files: a mark, then messages as they arrived, each behind its length and checksum.

A segment belongs to one recording and starts with its whole greeting, operator included, so it
can be read with nothing else.
"""

from __future__ import annotations

import io
import logging
import os
import re
import struct
import zlib
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from protocol.errors import ProtocolError, SparsecamError
from protocol.messages import MAX_MESSAGE_BYTES

log = logging.getLogger(__name__)

_NAME = re.compile(r"[0-9]{10}\.seg")
_MARK = b"sparsecam segment "
FORMAT_VERSION = 1
_OPENING = _MARK + bytes([FORMAT_VERSION])
_SYNC = b"\xa7SCM"  # lets a scan find the next message after damage
_HEADER = struct.Struct("<4sII")
_ARRIVAL = struct.Struct("<Q")
_LAST_US = 1 << 56


@dataclass(frozen=True)
class Place:
    """Where a message lies, and when it came by the cloud's clock."""

    segment: int
    offset: int
    end: int
    arrived_us: int


def segment_path(store: Path, serial: int) -> Path:
    return store / f"segments/{serial:010d}.seg"


def sizes(store: Path) -> Iterator[tuple[int, int]]:
    """Each segment's serial and bytes, in no order."""
    with os.scandir(store / "segments") as entries:
        yield from (
            (int(e.name[:10]), e.stat().st_size) for e in entries if _NAME.fullmatch(e.name)
        )


def sync(path: Path) -> None:
    """A file or a folder. A new file survives a power cut only once its folder is synced too."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def append(store: Path, serial: int, messages: Sequence[bytes], now_us: int) -> list[Place]:
    """Returns where each message lies, once all of them are durable."""
    path, places, arrival = segment_path(store, serial), [], _ARRIVAL.pack(now_us)
    # Few system calls, as at each this thread must win the interpreter back from the others.
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
    try:
        start = os.lseek(descriptor, 0, os.SEEK_END)
        data = bytearray(b"" if start else _OPENING)
        for message in messages:
            offset, body = start + len(data), arrival + message
            data += _HEADER.pack(_SYNC, len(body), zlib.crc32(body)) + body
            places.append(Place(serial, offset, start + len(data), now_us))
        while data:
            del data[: os.write(descriptor, data)]
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
    if not start:
        sync(path.parent)
    return places


@contextmanager
def appending(
    store: Path, messages: Mapping[int, Sequence[bytes]], now_us: int, threads: Executor
) -> Iterator[Iterator[list[Place]]]:
    """`append` to several segments, by serial, and gives each one's places once it is durable.

    A disk serves syncs that wait together as one. Nothing is written after the block has ended.
    """
    if len(messages) == 1:
        yield (append(store, *each, now_us) for each in messages.items())
        return
    writes = [threads.submit(append, store, *each, now_us) for each in messages.items()]
    try:
        yield (write.result() for write in writes)
    finally:
        wait(writes)


def _read(file: BinaryIO, offset: int) -> bytes | None:
    """The arrival time and the message at `offset`, or None if they are damaged."""
    file.seek(offset)
    _, size, checksum = _HEADER.unpack(file.read(_HEADER.size).ljust(_HEADER.size, b"\0"))
    if not _ARRIVAL.size < size <= _ARRIVAL.size + MAX_MESSAGE_BYTES:
        return None
    body = file.read(size)
    return body if len(body) == size and zlib.crc32(body) == checksum else None


def read(path: Path, offset: int) -> bytes:
    try:
        with path.open("rb") as file:
            body = _read(file, offset)
    except FileNotFoundError:
        raise ProtocolError(f"{path.name} is missing") from None
    if body is None:
        raise ProtocolError(f"{path.name} is damaged at byte {offset}")
    return body[_ARRIVAL.size :]


def scan(store: Path, serial: int) -> Iterator[tuple[Place, bytes]]:
    """Every sound message. A crash may have left half of one at the end."""
    path = segment_path(store, serial)
    data = path.read_bytes()
    if data.startswith(_MARK) and data[: len(_OPENING)] > _OPENING:
        raise SparsecamError(f"{path} is from a newer sparsecam: upgrade this one")
    file, offset = io.BytesIO(data), len(_OPENING)
    while 0 < offset < len(data):
        if (body := _read(file, offset)) is None:
            log.warning("%s is damaged or cut short at byte %d", path.name, offset)
            offset = data.find(_SYNC, offset + 1)
        else:
            arrived_us = _ARRIVAL.unpack_from(body)[0] % _LAST_US
            yield Place(serial, offset, file.tell(), arrived_us), body[_ARRIVAL.size :]
            offset = file.tell()
