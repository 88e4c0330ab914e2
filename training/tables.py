"""`train tables`: counts the codec's symbols on footage, for its entropy tables to start from.

The shipped tables are part of the wire and store formats, so new ones mean a new version.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge.encoder import FOCUS_SHARE
from edge.options import EdgeOptions, Sensing
from edge.rate import plan_rate
from edge.sources import open_source
from protocol.codec import grids, levels, vectors
from protocol.codec.entropy import UpdateModel
from protocol.codec.layout import MAX_BANDS, Layout
from protocol.codec.payloads import PayloadWriter
from protocol.codec.range_coder import COUNTS_PER_SYMBOL, STALE_AT, SYMBOLS, Table, new_table
from protocol.codec.sampler import FIXED_AIM, Aim, Sampler
from protocol.codec.tables import Tables
from protocol.codec.update import MODES
from protocol.pictures import Picture

# Each table's shape, and how many symbols its starting counts are worth. Levels behave alike in
# all footage; which blocks send differs from camera to camera, and must be learned quickly.
_TABLES = {
    "steps": ((2, SYMBOLS), 12),
    "bands": ((2, grids.CONTEXTS, MAX_BANDS + 1), 24),
    "modes": ((2, MODES, MODES), 12),
    "levels": ((levels.FRAME_KINDS, levels.CONTEXTS, SYMBOLS), 300),
    "vector_kinds": ((grids.CONTEXTS, 3), 24),
    "vector_sizes": ((vectors.SIZE_CONTEXTS, SYMBOLS), 48),
}
FRAMES_A_CLIP = 12
# With how far the step wanders from frame to frame, as it does under --bitrate.
_SETTINGS = (
    (EdgeOptions(quality=35), 0.1),
    (EdgeOptions(), 0),
    (EdgeOptions(quality=65), 0),
    (EdgeOptions(cr=25), 0),
    (EdgeOptions(sensing=Sensing.ccn), 0),
)


def _tally(shape: tuple[int, ...]) -> Table:
    """A table that counts, and never learns or forgets."""
    table = new_table(np.ones(shape, np.int32))
    table[..., STALE_AT] = np.iinfo(table.dtype).max
    return table


def _count(
    pictures: Sequence[Picture], options: EdgeOptions, wander: float
) -> dict[str, NDArray[np.int32]]:
    plan = plan_rate(options)
    layout = Layout(pictures[0].format, plan.operator, plan.schedule)
    tables = {name: _tally(shape) for name, (shape, _) in _TABLES.items()}
    sampler, model = Sampler(layout), UpdateModel(layout, Tables(**tables))
    for index, picture in enumerate(pictures[: plan.schedule.group]):
        step = plan.step * (1 + wander * (index % 3))
        aim = Aim(step, FOCUS_SHARE) if plan.schedule.adaptive else FIXED_AIM
        model.write(PayloadWriter(), sampler.sample(picture, aim, key=index == 0))
    return {
        name: tables[name][..., : shape[-1]] // COUNTS_PER_SYMBOL
        for name, (shape, _) in _TABLES.items()
    }


def learn_tables(clips: Iterable[Path], path: Path) -> None:
    totals = {name: np.zeros(shape) for name, (shape, _) in _TABLES.items()}
    for clip in clips:
        with open_source(str(clip)) as source:
            pictures = [frame.picture for frame in islice(source, FRAMES_A_CLIP)]
        for options, wander in _SETTINGS:
            for name, counts in _count(pictures, options, wander).items():
                # The root keeps one busy clip from outvoting the others.
                totals[name] += counts / np.sqrt(counts.sum(-1, keepdims=True) + 1)
    starts: dict[str, Any] = {}
    for name, total in totals.items():
        overall = total.reshape(-1, total.shape[-1]).sum(0) + 1e-3
        shares = total + 0.3 * overall / overall.sum()  # for the contexts that hardly occurred
        shares /= shares.sum(-1, keepdims=True)
        starts[name] = np.ceil(shares * _TABLES[name][1] * COUNTS_PER_SYMBOL).astype("<u2")
    np.savez_compressed(path, **starts)
