"""Results as text."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from rich.console import Console
from rich.table import Column, Table

from benchmarks.jetson import power_mode
from benchmarks.machine import hardware
from benchmarks.rows import Row

_HEADINGS = {
    "case": "case",
    "value": "value",
    "unit": "unit",
    "p50_ms": "p50 ms",
    "p99_ms": "p99 ms",
    "keeps_up": "keeps up",
    "cores_used": "cores",
    "peak_mb": "peak MB",
    "joules_per_frame": "J/frame",
    "backend": "back end",
    "peer": "peer",
    "peer_value": "peer's",
}


def text(value: str | float | None) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"


def print_tables(results: Mapping[str, Sequence[Row]]) -> None:
    """One for each benchmark, with the columns that it fills."""
    console = Console(markup=False, emoji=False, highlight=False)
    console.width = console.width if console.is_terminal else 200
    for name, rows in results.items():
        fields = [f for f in _HEADINGS if any(getattr(row, f) is not None for row in rows)]
        headings = (name if field == "case" else _HEADINGS[field] for field in fields)
        table = Table(*(Column(heading, overflow="fold") for heading in headings), box=None)
        for row in rows:
            table.add_row(*(text(getattr(row, field)) for field in fields))
        console.print(table, "")
    console.print(hardware() + (f", power mode {power_mode()}" if power_mode() else ""))
