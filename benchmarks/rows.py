"""A benchmark's results."""

from __future__ import annotations

import os
import platform
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table


@cache
def hardware() -> str:
    name = platform.machine()
    with suppress(OSError):
        found = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
        name = found[1] if found else name
    return f"{name}, {os.cpu_count()} cores"


@dataclass(frozen=True)
class Row:
    case: str
    value: float
    unit: str
    backend: str
    peer: str | None = None
    peer_value: float | None = None

    def as_json(self, name: str) -> dict[str, Any]:
        fields = {key: value for key, value in asdict(self).items() if value is not None}
        return {"name": name, **fields, "hardware": hardware()}


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"


def print_table(rows: Sequence[tuple[str, Row]]) -> None:
    headings = ("name", "case", "value", "unit", "back end", "peer", "peer's")
    table = Table(*headings, caption=hardware(), box=None)
    for name, row in rows:
        peer = (row.peer, _number(row.peer_value))
        table.add_row(name, row.case, _number(row.value), row.unit, row.backend, *peer)
    console = Console(markup=False, emoji=False, highlight=False)
    console.width = console.width if console.is_terminal else 200
    console.print(table)
