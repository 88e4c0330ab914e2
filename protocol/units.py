"""Quantities as people write them."""

import re

from protocol.errors import SparsecamError

MIN_BITS_PER_S, MAX_BITS_PER_S = 1e3, 1e10
MIN_SIZE_BYTES = 2_000_000
_SIZES: dict[str, float] = {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmgt", 1)
    for suffix, base in (("", 1000), ("b", 1000), ("ib", 1024))
}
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


def _quantity(text: str, units: dict[str, float]) -> float | None:
    match = re.fullmatch(r"(\d{1,15}\.?\d*|\.\d+) ?([a-z]+)", text.strip().lower())
    return float(match[1]) * units[match[2]] if match and match[2] in units else None


def size_bytes(text: str, option: str) -> int:
    """A bare number is refused: taken for bytes, a size meant in gigabytes would delete all."""
    size = _quantity(text, _SIZES)
    if size is None or size < MIN_SIZE_BYTES:
        raise SparsecamError(f"{option} takes a size of 2M or more, like 500M or 2G, not {text!r}")
    return int(size)


def seconds(text: str, option: str) -> float:
    """A bare m could be minutes or months."""
    if not (value := _quantity(text, {"s": 1, "min": 60, "h": 3600, "d": 86_400, "w": 604_800})):
        raise SparsecamError(f"{option} takes a time like 90min, 12h or 30d, not {text!r}")
    return value
