"""Files that appear whole or not at all, and one-line errors when they cannot."""

from __future__ import annotations

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av

from protocol.errors import SparsecamError


@contextmanager
def write_errors(path: Path) -> Iterator[None]:
    """Turns a failure of the disk or of FFmpeg into an error that names `path`."""
    try:
        yield
    except (OSError, av.FFmpegError) as error:
        raise SparsecamError(f"cannot write {path}: {error.strerror}") from error


def leftover_path(folder: Path) -> Path:
    """A new hidden name, of the kind that `remove_leftovers` deletes."""
    return folder / f".sparsecam-{secrets.token_hex(8)}.part"


def remove_leftovers(folder: Path) -> None:
    """Deletes the staged files of killed writers. No writer may be at work in `folder`."""
    for path in folder.glob(".sparsecam-*.part"):
        path.unlink()


class StagedFile:
    """A hidden, empty file beside `path` that takes its place on `commit`."""

    def __init__(self, path: Path) -> None:
        self._target = Path(os.path.realpath(path))  # a link is written through, not replaced
        self.temporary = leftover_path(self._target.parent)
        if self._target.exists() and not self._target.is_file():
            raise SparsecamError(f"cannot write {path}: it is a folder, a device or a pipe")
        self.temporary.touch(exist_ok=False)

    def commit(self, *, durable: bool = True) -> None:
        """`durable` waits for the disk, so that a power cut leaves the old file or the new."""
        if durable:
            with self.temporary.open("rb+") as file:
                os.fsync(file.fileno())
        self.temporary.replace(self._target)

    def discard(self) -> None:
        """Does nothing after `commit`."""
        self.temporary.unlink(missing_ok=True)


@contextmanager
def staged(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Gives a file to write, which becomes `path` if the block ends well."""
    with write_errors(path):
        file = StagedFile(path)
        try:
            yield file.temporary
            file.commit(durable=durable)
        finally:
            file.discard()
