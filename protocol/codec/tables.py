"""The counts that every entropy table starts from at a key frame. They are part of the format."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path

import numpy as np

from protocol.codec.range_coder import Table, new_table

FILE = Path(__file__).with_name("tables.npz")


@dataclass(frozen=True, eq=False)
class Tables:
    steps: Table  # of the change in the plain step, and in the focused one
    bands: Table  # for other and for key frames
    modes: Table  # for other and for key frames, by the block's last mode
    levels: Table  # for each kind of frame
    vector_kinds: Table
    vector_sizes: Table


@cache
def _stored() -> dict[str, Table]:
    with np.load(FILE) as file:
        return {field.name: new_table(file[field.name]) for field in fields(Tables)}


def first_tables() -> Tables:
    return Tables(**{name: table.copy() for name, table in _stored().items()})
