"""The counts that every entropy table starts from at a key frame. They are part of the format."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path

import numpy as np

from protocol.codec.symbols import Table

FILE = Path(__file__).with_name("tables.npz")


@dataclass(frozen=True, eq=False)
class Tables:
    new_step: Table  # (1, 2)
    bands: Table  # (other or key frame, contexts, band counts)
    modes: Table  # (other or key frame, last mode, modes)
    levels: Table  # (sets of bands, contexts, tokens)
    vector_kinds: Table
    vector_sizes: Table


@cache
def _stored() -> dict[str, Table]:
    with np.load(FILE) as file:
        return {field.name: file[field.name].astype(np.float64) for field in fields(Tables)}


def first_tables() -> Tables:
    return Tables(**{name: table.copy() for name, table in _stored().items()})
