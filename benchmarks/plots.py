"""Rate-distortion curves, a panel for each clip."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.peers import Point

COLUMNS = 3
MARGIN_DB = 2


def draw_curves(
    clips: Sequence[tuple[str, float, Mapping[str, Sequence[Point]]]], path: Path
) -> None:
    """Each clip is its name, its seconds and each encoder's points, ours first."""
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
