"""A benchmark's results."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

from benchmarks.jetson import power_mode
from benchmarks.machine import hardware


@dataclass(frozen=True)
class Row:
    case: str
    value: float
    unit: str
    backend: str
    peer: str | None = None
    peer_value: float | None = None
    size: str | None = None
    cameras: int | None = None
    frames: int | None = None  # that the percentiles are of
    p50_ms: float | None = None
    p99_ms: float | None = None
    keeps_up: bool | None = None
    cores_used: float | None = None
    peak_mb: float | None = None
    joules_per_frame: float | None = None

    def as_json(self, name: str) -> dict[str, Any]:
        fields = {"name": name, **asdict(self), "hardware": hardware(), "power_mode": power_mode()}
        return {key: value for key, value in fields.items() if value is not None}
