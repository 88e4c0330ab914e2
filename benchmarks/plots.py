"""The benchmarks' figures."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from benchmarks.peers import Point
from protocol.pictures import Plane
from sparsecam.quality import psnr_db

COLUMNS = 3
MARGIN_DB = 2


def draw_curves(
    clips: Sequence[tuple[str, float, Mapping[str, Sequence[Point]]]], path: Path
) -> None:
    """Rate against distortion. A clip is its name, seconds and encoders' points, ours first."""
    rows, columns = -(-len(clips) // COLUMNS), min(len(clips), COLUMNS)
    figure = Figure((4.2 * columns, 3.3 * rows), layout="constrained")
    for index, (name, seconds, curves) in enumerate(clips, 1):
        axes = figure.add_subplot(
            rows, columns, index, xscale="log", xlabel="kbit/s", ylabel="luma dB"
        )
        axes.set_title(name, parse_math=False)
        ours = [point.psnr_db for point in next(iter(curves.values()))]
        axes.set_ylim(min(ours) - MARGIN_DB, max(ours) + MARGIN_DB)
        for encoder, points in curves.items():
            typical_ms = points[len(points) // 2].encode_ms
            rates = [point.bytes * 8 / seconds / 1000 for point in points]
            label = f"{encoder}, {typical_ms:.1f} ms a frame"
            axes.plot(rates, [point.psnr_db for point in points], ".-", label=label)
        axes.grid(alpha=0.3)
        axes.legend(fontsize="x-small", loc="lower right")
    figure.savefig(path, format="png", dpi=90)


class Panel(NamedTuple):
    x_label: str
    y_label: str
    lines: Mapping[str, Mapping[float, float]]
    logarithmic: bool = False


def draw_panels(panels: Sequence[Panel], path: Path) -> None:
    """Lines of one name look the same in every panel, and share a legend."""
    names = list(dict.fromkeys(name for panel in panels for name in panel.lines))
    columns = 2 if len(panels) % 2 == 0 else min(len(panels), COLUMNS)
    rows = max(1, -(-len(panels) // columns))
    figure, handles = Figure((4.2 * columns + 2, 3.8 * rows), layout="constrained"), {}
    for index, panel in enumerate(panels, 1):
        axes = figure.add_subplot(rows, columns, index, xlabel=panel.x_label, ylabel=panel.y_label)
        if panel.logarithmic:
            axes.set(xscale="log", yscale="log")
            for axis in (axes.xaxis, axes.yaxis):
                axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
                axis.set_major_formatter("{x:,g}")
                axis.set_minor_formatter("")
        axes.grid(alpha=0.3)
        for name, points in panel.lines.items():
            dashes, colour = divmod(names.index(name), 10)
            style = f"C{colour}.{('-', '--', ':')[dashes % 3]}"
            (handles[name],) = axes.plot(list(points), list(points.values()), style)
    figure.legend(handles.values(), handles, loc="outside right upper", fontsize="small")
    figure.savefig(path, format="png", dpi=90)


def draw_side_by_side(columns: Mapping[str, Sequence[Plane]], path: Path) -> None:
    """Grey pictures. The first column holds the sources, against which the others are scored."""
    sources = next(iter(columns.values()))
    figure = Figure((1.9 * len(columns), 2.1 * len(sources) + 0.2), layout="constrained")
    grid = figure.subplots(len(sources), len(columns), squeeze=False)
    for column, (name, planes) in zip(grid.T, columns.items(), strict=True):
        column[0].set_title(name, fontsize="small")
        for axes, source, plane in zip(column, sources, planes, strict=True):
            axes.imshow(plane, cmap="gray", vmin=0, vmax=255)
            score = "" if plane is source else f"{psnr_db(source, plane):.1f} dB"
            axes.set(xticks=[], yticks=[], xlabel=score)
    figure.savefig(path, format="png", dpi=90)
