"""Runs a module on a large picture tile by tile, which bounds its memory and spreads the work."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise, product

import numpy as np

from cloud.workers import Workers
from protocol.sensing.maps import Array

MAX_SIDE = 512
GRID = 16  # what a module's pictures must divide by
MARGIN = 32  # of context around a tile; pixels further away have next to no effect

Module = Callable[..., Sequence[Array]]


def _spans(length: int) -> list[tuple[int, int]]:
    count = -(-length // MAX_SIDE)
    return list(pairwise(length // GRID * index // count * GRID for index in range(count + 1)))


def _part(array: Array, scale: int, top: int, bottom: int, left: int, right: int) -> Array:
    return array[..., top // scale : bottom // scale, left // scale : right // scale]


def tiled(module: Module, workers: Workers) -> Module:
    """The first input is at full size, and the other inputs and the outputs at any fraction."""

    def run(*inputs: Array) -> Sequence[Array]:
        height, width = inputs[0].shape[2:]
        if max(height, width) <= MAX_SIDE:
            return module(*inputs)

        def on_tile(tile: tuple[tuple[int, int], tuple[int, int]]) -> list[Array]:
            (top, bottom), (left, right) = tile
            y, x = max(top - MARGIN, 0), max(left - MARGIN, 0)
            wider = (y, bottom + MARGIN, x, right + MARGIN)
            parts = [_part(each, width // each.shape[3], *wider) for each in inputs]
            inner = (top - y, bottom - y, left - x, right - x)
            return [_part(o, parts[0].shape[3] // o.shape[3], *inner) for o in module(*parts)]

        columns = _spans(width)
        results = workers.map(on_tile, list(product(_spans(height), columns)))
        return [
            np.block(
                [list(tiles[i : i + len(columns)]) for i in range(0, len(tiles), len(columns))]
            )
            for tiles in zip(*results, strict=True)
        ]

    return run
