"""Picture sizes, as `--size` names them."""

from __future__ import annotations

import re
from typing import NamedTuple

from protocol.errors import SparsecamError

_NAMED = {"360p": (640, 360), "720p": (1280, 720), "1080p": (1920, 1080), "4k": (3840, 2160)}
_SIDES = range(32, 4097, 2)


class Size(NamedTuple):
    name: str
    width: int
    height: int

    @classmethod
    def named(cls, name: str) -> Size:
        name = name.lower()
        if name in _NAMED:
            return cls(name, *_NAMED[name])
        found = re.fullmatch(r"([0-9]{1,4})x([0-9]{1,4})", name)
        if not found or not all(int(side) in _SIDES for side in found.groups()):
            raise SparsecamError(
                f"--size must be {', '.join(_NAMED)}, or WIDTHxHEIGHT with even sides from "
                f"{_SIDES[0]} to {_SIDES[-1]}, not {name!r}"
            )
        return cls(name, int(found[1]), int(found[2]))

    @property
    def pixels(self) -> int:
        return self.width * self.height


DEFAULT_SIZES = tuple(map(Size.named, ("160x160", *_NAMED)))
