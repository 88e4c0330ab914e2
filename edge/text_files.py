"""Reads the text files that users write."""

from pathlib import Path

from protocol.errors import SparsecamError


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise SparsecamError(f"{path} is not UTF-8 text: save it as that") from error


def read_names(path: Path) -> tuple[str, ...]:
    """One a line."""
    return tuple(filter(None, map(str.strip, read_text(path).splitlines())))
