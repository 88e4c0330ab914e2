"""Runs benchmarks one after another, and reports as it goes and at the end."""

from __future__ import annotations

import json
import logging
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from benchmarks.capacity import verdict
from benchmarks.rows import Row
from benchmarks.setup import Setup
from benchmarks.tables import print_tables, text
from protocol.errors import SparsecamError

log = logging.getLogger(__name__)

RESULTS_FILE = "results.json"
_THROUGHPUTS = ("fps", "signals/s")


def _measure(name: str, setup: Setup) -> list[Row]:
    rows = []
    for row in import_module(f"benchmarks.{name}").measure(setup):
        log.info("  %s: %s %s", row.case, text(row.value), row.unit)
        rows.append(row)
    if setup.plot and (speeds := [row for row in rows if row.unit in _THROUGHPUTS]):
        from benchmarks.speed_plots import draw_speed

        draw_speed(name, speeds, setup.next_plot())
    return rows


def _as_json(results: dict[str, list[Row]]) -> str:
    rows = [row.as_json(name) for name, rows in results.items() for row in rows]
    return json.dumps(rows, indent=1)


def run(names: Sequence[str], setup: Setup, out: Path | None, as_json: bool) -> None:
    """`out` is written after each benchmark, so that stopping early loses only the last."""
    can_draw = find_spec("matplotlib") is not None
    if setup.plot and not can_draw:
        raise SparsecamError("--plot needs matplotlib: pip install matplotlib")
    if setup.plot and not setup.plot.parent.is_dir():
        raise SparsecamError(f"--plot needs the folder {setup.plot.parent}, which is missing")
    if out:
        out.mkdir(parents=True, exist_ok=True)
        if not can_draw:
            log.warning("%s gets no plots, as matplotlib is missing: pip install matplotlib", out)

    results: dict[str, list[Row]] = {}
    started_s = time.monotonic()
    for number, name in enumerate(names, 1):
        log.info(
            "%s (%d of %d, after %.0f s)", name, number, len(names), time.monotonic() - started_s
        )
        own_plot = out / f"{name}.png" if out and can_draw and not setup.plot else None
        results[name] = _measure(name, replace(setup, plot=own_plot) if own_plot else setup)
        if out:
            (out / RESULTS_FILE).write_text(_as_json(results) + "\n")
    if setup.only and not any(results.values()):
        raise SparsecamError("--only matches no case")

    if as_json:
        print(_as_json(results))
    else:
        print_tables(results)
    if answer := verdict(setup, results):
        print(answer, file=sys.stderr if as_json else sys.stdout)
