"""How a stream's frames are cut into blocks, and its measurements into bands."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from protocol.codec.update import CELL
from protocol.errors import SparsecamError
from protocol.pictures import PictureFormat
from protocol.sensing.operators import Operator

LEARNED_BLOCK = 32
MAX_GROUP = 60
MAX_FIXED_GROUP = 10  # decoders hold a whole group of a fixed schedule in memory
PAPER_KEY_COUNT = 204
PAPER_OTHER_COUNTS = {16: 59, 25: 37, 50: 18, 100: 9}

_BAND_EDGES = (
    0, 1, 3, 6, 10, 15, 21, 28, 38, 50, 64, 82, 104, 130, 160, 196, 240, 292, 352, 424, 508, 604,
    720, 860,
)  # fmt: skip
MAX_BANDS = len(_BAND_EDGES)


@dataclass(frozen=True)
class Schedule:
    """Measurements a block, in key frames and in the others; a key frame starts each group.

    In an `adaptive` schedule the counts are ceilings, and each block sends what is worth its bits.
    """

    key_count: int
    other_count: int
    group: int
    adaptive: bool

    @classmethod
    def by_change(cls, operator: Operator) -> Schedule:
        count = operator.max_count if operator.nested else operator.block**2 // 3
        return cls(count, count, MAX_GROUP, adaptive=True)

    @classmethod
    def at_paper_ratio(cls, ratio: int) -> Schedule:
        if ratio not in PAPER_OTHER_COUNTS:
            raise SparsecamError(f"--cr must be one of {list(PAPER_OTHER_COUNTS)}, not {ratio}")
        return cls(PAPER_KEY_COUNT, PAPER_OTHER_COUNTS[ratio], MAX_FIXED_GROUP, adaptive=False)

    @classmethod
    def at_rate(cls, rate: float, operator: Operator) -> Schedule:
        pixels = operator.block**2
        count = int(rate * pixels)
        if not 1 <= count <= operator.max_count:
            raise SparsecamError(
                f"--rate {rate:g} asks for {count} measurements a block; {operator.name} sensing "
                f"takes 1 to {operator.max_count} of {pixels}"
            )
        return cls(count, count, 1, adaptive=False)

    def check(self, operator: Operator) -> None:
        if operator.nested and operator.block != LEARNED_BLOCK:
            raise SparsecamError(f"{operator.name} sensing needs blocks of {LEARNED_BLOCK}")
        if self.adaptive:
            counts_fit = self.key_count == self.other_count == self.by_change(operator).key_count
        else:
            counts_fit = 0 < self.other_count <= self.key_count <= operator.max_count
        longest = MAX_GROUP if self.adaptive else MAX_FIXED_GROUP
        if not counts_fit or not 0 < self.group <= longest:
            raise SparsecamError(f"{operator.name} sensing cannot follow {self}")

    @property
    def looks_ahead(self) -> bool:
        """Whether frames are restored with the help of the key frame after them."""
        return not self.adaptive and self.group > 1

    def count(self, key: bool) -> int:
        return self.key_count if key else self.other_count


@dataclass(frozen=True)
class Layout:
    """All that both ends need to code a run of frames. Blocks are numbered through all planes."""

    format: PictureFormat
    operator: Operator
    schedule: Schedule

    def __post_init__(self) -> None:
        self.schedule.check(self.operator)

    @cached_property
    def grids(self) -> tuple[tuple[int, int], ...]:
        """Rows and columns of blocks in each plane. Edge pixels repeat to fill the last ones."""
        block = self.operator.block
        return tuple((-(-h // block), -(-w // block)) for h, w in self.format.plane_shapes)

    @cached_property
    def padded_shapes(self) -> tuple[tuple[int, int], ...]:
        block = self.operator.block
        return tuple((rows * block, columns * block) for rows, columns in self.grids)

    @cached_property
    def cells(self) -> tuple[int, int]:
        """Rows and columns of motion vectors."""
        height, width = self.padded_shapes[0]
        return height // CELL, width // CELL

    @cached_property
    def complete(self) -> bool:
        """Whether a block's measurements can determine its pixels, which lets blocks move."""
        return self.schedule.adaptive and self.operator.nested

    @cached_property
    def spans(self) -> tuple[slice, ...]:
        """Each plane's block numbers."""
        ends = np.cumsum([rows * columns for rows, columns in self.grids]).tolist()
        return tuple(map(slice, [0, *ends], ends))

    @cached_property
    def blocks(self) -> int:
        return int(self.spans[-1].stop)

    def band_edges(self, key: bool) -> NDArray[np.int64]:
        """Band b holds the measurements from edge b up to edge b + 1."""
        return self._band_edges[key]

    @cached_property
    def _band_edges(self) -> list[NDArray[np.int64]]:
        counts = map(self.schedule.count, (False, True))
        return [np.array([*(e for e in _BAND_EDGES if e < count), count]) for count in counts]
