"""Segment files: a mark, then messages as they arrived, each behind its length and checksum.

A segment belongs to one recording and starts with its whole greeting, operator included, so it
can be read with nothing else.
"""

from __future__ import annotations

import io
import logging
import os
import struct
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from protocol.errors import ProtocolError, SparsecamError
from protocol.messages import MAX_MESSAGE_BYTES

log = logging.getLogger(__name__)

_MARK = b"sparsecam segment "
FORMAT_VERSION = 1
_OPENING = _MARK + bytes([FORMAT_VERSION])
_SYNC = b"\xa7SCM"  # lets a scan find the next message after damage
_HEADER = struct.Struct("<4sII")


def segment_path(store: Path, serial: int) -> Path:
    return store / "segments" / f"{serial:010d}.seg"


def serials(store: Path) -> list[int]:
    return sorted(int(path.stem) for path in (store / "segments").glob("[0-9]" * 10 + ".seg"))


def sync_folder(folder: Path) -> None:
    """A new file survives a power cut only once its folder has been written too."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def append(path: Path, messages: Sequence[bytes]) -> list[int]:
    """Returns where each message starts, once all of them are durable."""
    offsets = []
    with path.open("ab") as file:
        if is_new := file.tell() == 0:
            file.write(_OPENING)
        for message in messages:
            offsets.append(file.tell())
            file.write(_HEADER.pack(_SYNC, len(message), zlib.crc32(message)) + message)
        file.flush()
        os.fsync(file.fileno())
    if is_new:
        sync_folder(path.parent)
    return offsets


def _read(file: BinaryIO, offset: int) -> bytes | None:
    """The message at `offset`, or None if it is damaged."""
    file.seek(offset)
    _, size, checksum = _HEADER.unpack(file.read(_HEADER.size).ljust(_HEADER.size, b"\0"))
    message = file.read(min(size, MAX_MESSAGE_BYTES))
    sound = size > 0 and zlib.crc32(message) == checksum
    return message if sound else None


def read(path: Path, offset: int) -> bytes:
    try:
        with path.open("rb") as file:
            message = _read(file, offset)
    except FileNotFoundError:
        raise ProtocolError(f"{path.name} is missing") from None
    if message is None:
        raise ProtocolError(f"{path.name} is damaged at byte {offset}")
    return message


def scan(path: Path) -> Iterator[tuple[int, bytes]]:
    """Every sound message, with its offset. A crash may have left half of one at the end."""
    data = path.read_bytes()
    if data.startswith(_MARK) and data[: len(_OPENING)] > _OPENING:
        raise SparsecamError(f"{path} is from a newer sparsecam: upgrade this one")
    file, offset = io.BytesIO(data), len(_OPENING)
    while 0 < offset < len(data):
        if (message := _read(file, offset)) is None:
            log.warning("%s is damaged or cut short at byte %d", path.name, offset)
            offset = data.find(_SYNC, offset + 1)
        else:
            yield offset, message
            offset += _HEADER.size + len(message)
