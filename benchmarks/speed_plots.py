"""The figures of the speed benchmarks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.plots import Panel, draw_panels
from benchmarks.rows import Row
from benchmarks.sizes import Size
from benchmarks.tables import text


def _draw_bars(rows: Sequence[Row], path: Path) -> None:
    figure = Figure((8, 1.2 + 0.5 * len(rows)), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel=rows[0].unit)
    for place, row in enumerate(rows):
        bars = {"": row.value, f", {row.peer}": row.peer_value}
        for index, (name, value) in enumerate(bars.items()):
            if value:
                bar = axes.barh(place + 0.4 * index, value, 0.4, color=f"C{index}")
                axes.bar_label(bar, [f"{text(value)}{name}"], padding=3, parse_math=False)
    axes.set_yticks(range(len(rows)), [row.case for row in rows], parse_math=False)
    values = [value for row in rows for value in (row.value, row.peer_value) if value] or [1]
    axes.set_xlim(min(values) / 3, max(values) * 8)
    axes.invert_yaxis()
    figure.savefig(path, format="png", dpi=90)


def _panels(rows: Sequence[Row], by_cameras: bool) -> list[Panel]:
    panels = []
    for field, label in {"value": "fps", "p99_ms": "ms at p99", "peak_mb": "peak MB"}.items():
        lines: dict[str, dict[float, float]] = defaultdict(dict)
        for row in rows:
            start, _, end = row.case.rpartition("-")
            name, x = (
                (start, row.cameras or 1) if by_cameras else (end, Size.named(start).pixels / 1e6)
            )
            if value := getattr(row, field):
                lines[name][x] = value
        ordered = {name: dict(sorted(points.items())) for name, points in lines.items()}
        panels.append(
            Panel("cameras" if by_cameras else "megapixels", label, ordered, logarithmic=True)
        )
    return panels


def draw_speed(name: str, rows: Sequence[Row], path: Path) -> None:
    """`rows` are one benchmark's throughputs."""
    if name in ("stages", "edge", "cloud"):
        draw_panels(_panels(rows, by_cameras=name != "stages"), path)
    else:
        _draw_bars(rows, path)
