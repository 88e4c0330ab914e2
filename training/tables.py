"""`train tables`: counts the codec's symbols on footage, for its entropy tables to start from.

The shipped tables are part of the wire and store formats, so new ones mean a new version.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge.options import EdgeOptions, Sensing
from edge.rate import plan_rate
from edge.sources import open_source
from protocol.codec import grids, levels, tokens
from protocol.codec.entropy import UpdateModel
from protocol.codec.layout import MAX_BANDS, Layout
from protocol.codec.sampler import FIXED_AIM, Aim, Sampler
from protocol.codec.symbols import COUNTS_PER_SYMBOL, Symbols, SymbolWriter, Table
from protocol.codec.tables import Tables
from protocol.codec.update import MODES
from protocol.pictures import Picture

# Each table's shape, and how many symbols its starting counts are worth. Levels behave alike in
# all footage; which blocks send differs from camera to camera, and must be learned quickly.
_TABLES = {
    "new_step": ((1, 2), 4),
    "bands": ((2, grids.CONTEXTS, MAX_BANDS + 1), 24),
    "modes": ((2, MODES, MODES), 12),
    "levels": ((levels.SETS, levels.CONTEXTS, tokens.COUNT), 300),
    "vector_kinds": ((grids.CONTEXTS, 3), 24),
    "vector_sizes": ((8, tokens.COUNT), 48),
}
FRAMES_A_CLIP = 12
_SETTINGS = (
    EdgeOptions(quality=35),
    EdgeOptions(),
    EdgeOptions(quality=65),
    EdgeOptions(cr=25),
    EdgeOptions(sensing=Sensing.ccn),
)


class _Counter(SymbolWriter):
    """Counts symbols in their tables, and writes nothing."""

    def code(self, table: Table, contexts: NDArray[np.uint8], symbols: Symbols) -> None:
        np.add.at(table, (contexts, symbols), 1)

    def _code(self, symbols: Symbols, model: Any, *parameters: Symbols) -> None:
        pass


def _count(pictures: Sequence[Picture], options: EdgeOptions) -> dict[str, Table]:
    plan = plan_rate(options)
    layout = Layout(pictures[0].format, plan.operator, plan.schedule)
    tables = Tables(**{name: np.zeros(shape) for name, (shape, _) in _TABLES.items()})
    sampler, model = Sampler(layout), UpdateModel(layout, tables)
    aim = Aim(plan.step) if plan.schedule.adaptive else FIXED_AIM
    for index, picture in enumerate(pictures[: plan.schedule.group]):
        model.write(_Counter(), sampler.sample(picture, aim, key=index == 0))
    return asdict(tables)


def learn_tables(clips: Iterable[Path], path: Path) -> None:
    totals = {name: np.zeros(shape) for name, (shape, _) in _TABLES.items()}
    for clip in clips:
        with open_source(str(clip)) as source:
            pictures = [frame.picture for frame in islice(source, FRAMES_A_CLIP)]
        for options in _SETTINGS:
            for name, counts in _count(pictures, options).items():
                # The root keeps one busy clip from outvoting the others.
                totals[name] += counts / np.sqrt(counts.sum(-1, keepdims=True) + 1)
    starts: dict[str, Any] = {}
    for name, counts in totals.items():
        overall = counts.reshape(-1, counts.shape[-1]).sum(0) + 1e-3
        counts = counts + 0.3 * overall / overall.sum()  # for the contexts that hardly occurred
        shares = counts / counts.sum(-1, keepdims=True)
        starts[name] = np.ceil(shares * _TABLES[name][1] * COUNTS_PER_SYMBOL).astype("<u2")
    np.savez_compressed(path, **starts)
