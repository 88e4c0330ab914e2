"""Quantities as people write them."""

import re

from protocol.errors import SparsecamError

MIN_BITS_PER_S, MAX_BITS_PER_S = 1e3, 1e10
_RATE = re.compile(r"(\d+\.?\d*|\.\d+) ?([kmg]?)(?:bps|bit|bit/s)?", re.IGNORECASE)


def bits_per_second(text: str, option: str) -> float:
    match = _RATE.fullmatch(text.strip())
    # A capital B means bytes to many, and guessing would be wrong by a factor of eight.
    if match and "B" not in text:
        value = float(match[1]) * 1000 ** " kmg".index(match[2].lower() or " ")
        if MIN_BITS_PER_S <= value <= MAX_BITS_PER_S:
            return float(value)
    raise SparsecamError(
        f"{option} takes bits a second from 1k to 10G, like 500k or 1.5M, not {text!r}"
    )
