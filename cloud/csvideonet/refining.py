"""What the refiner reads and writes: the changed blocks of a complete stream's plane."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from cloud.csvideonet.shapes import BLOCK_CUES, HALO
from cloud.csvideonet.warping import Floats, move_blocks
from cloud.tracks import to_bytes
from cloud.workers import NO_WORKERS, Workers
from protocol.codec.layout import LEARNED_BLOCK as BLOCK
from protocol.codec.update import CELL, QUARTERS, MeasuredPlane
from protocol.pictures import Plane
from protocol.sensing.maps import Array

# The network's units to a step, which make each input about as large as 1.
PICTURE_GAIN = 2
CORRECTION_GAIN = 8

Inputs = tuple[Floats, Floats, Floats]


def squares(plane: Array) -> Array:
    """A view of a plane as (rows, columns, BLOCK, BLOCK)."""
    return plane.reshape(-1, BLOCK, plane.shape[1] // BLOCK, BLOCK).swapaxes(1, 2)


def cell_flows(plane: MeasuredPlane, chroma: bool) -> Floats:
    """(rows, columns, 2): the codec's motion in the plane's own pixels, for each of its cells."""
    cell = CELL >> chroma
    flows = np.zeros((plane.shape[0] // cell, plane.shape[1] // cell, 2), np.float32)
    if plane.vectors is not None:
        rows, columns, _ = plane.vectors.shape  # chroma is padded further than its vectors reach
        flows[:rows, :columns] = plane.vectors / np.float32(QUARTERS << chroma)
    return flows


def block_cues(plane: MeasuredPlane, flows: Floats, key: bool) -> Floats:
    """(blocks, BLOCK_CUES, 1, 1)"""
    cues = np.empty((len(plane.steps), BLOCK_CUES), np.float32)
    moving = ((flows[..., 0] != 0) | (flows[..., 1] != 0)).astype(np.float32)
    grid = (plane.shape[1] // BLOCK, plane.shape[0] // BLOCK)
    cues[:, 0] = np.log2(plane.steps / 16).clip(-3, 3)
    cues[:, 1] = np.sqrt(plane.counts) * (2 / BLOCK)
    cues[:, 2] = plane.counts > 0
    cues[:, 3] = cv2.resize(moving, grid, interpolation=cv2.INTER_AREA).ravel()
    cues[:, 4] = key
    return cues[..., None, None]


def in_steps(window: Array, carried: Array, before: Array, steps: Array) -> tuple[Array, ...]:
    """The refiner's window and the two planes of its history, from blocks in 8-bit levels.

    `carried` and `before` are the last frame's correction and the codec's last picture, moved.
    """
    added = window[..., HALO:-HALO, HALO:-HALO] - before
    # The refiner ignores brightness, which would use up the digits of FP16.
    texture = window - window[..., BLOCK // 2, BLOCK // 2, None, None]
    gain = PICTURE_GAIN / steps
    return texture * gain, carried * (CORRECTION_GAIN / steps), added * gain


def in_levels(correction: Array, steps: Array) -> Array:
    return correction * (steps / CORRECTION_GAIN)


class Refining(Protocol):
    """One plane, from a key frame on."""

    def start(self, key: MeasuredPlane, restored: Array | None = None) -> None:
        """The refiner restores the key frame too, unless its pixels come `restored`."""

    def advance(self, plane: MeasuredPlane) -> None: ...

    def picture(self) -> Plane: ...


class Refinement:
    """Refining in NumPy: it keeps the codec's `pixels`, and the `correction` to them.

    Blocks that did not change keep their correction exactly, and cost nothing. `refiner` gets
    the inputs of up to `at_once` blocks, and their numbers.
    """

    def __init__(
        self,
        refiner: Callable[[Inputs, NDArray[np.int64]], Floats],
        at_once: int,
        chroma: bool = False,
        workers: Workers = NO_WORKERS,
    ) -> None:
        self._refiner, self._at_once = refiner, at_once
        self._chroma, self._workers = chroma, workers

    def start(self, key: MeasuredPlane, restored: Floats | None = None) -> None:
        assert key.pixels is not None
        self.pixels, self._picture = np.ascontiguousarray(key.pixels), np.empty(key.shape, np.uint8)
        if restored is None:
            self.correction = np.zeros(key.shape, np.float32)
            self.advance(key, key=True)
        else:
            self.correction, self._picture = restored - key.pixels, to_bytes(restored - 128)

    def picture(self) -> Plane:
        return self._picture.copy()

    def advance(self, plane: MeasuredPlane, key: bool = False) -> None:
        assert plane.pixels is not None
        changed, columns = np.flatnonzero(plane.changed), plane.shape[1] // BLOCK
        if len(changed) == 0:
            return
        flows = cell_flows(plane, self._chroma)
        cues, cells = block_cues(plane, flows, key), flows.shape[1] // columns
        flows = flows.reshape(-1, cells, columns, cells, 2).swapaxes(1, 2)
        padded = cv2.copyMakeBorder(plane.pixels, HALO, HALO, HALO, HALO, cv2.BORDER_REPLICATE)
        windows = sliding_window_view(padded, (BLOCK + 2 * HALO,) * 2)[::BLOCK, ::BLOCK]

        def refine(blocks: NDArray[np.int64]) -> Floats:
            places, steps = np.divmod(blocks, columns), plane.steps[blocks, None, None]
            window, corners = windows[places].astype(np.float32), np.stack(places, 1) * BLOCK
            carried, before = np.empty((2, len(blocks), BLOCK, BLOCK), np.float32)
            move_blocks(self.correction, corners, flows[places], carried)
            move_blocks(self.pixels, corners, flows[places], before)
            texture, *history = in_steps(window, carried, before, steps)
            inputs = texture[:, None], np.stack(history, 1), cues[blocks]
            correction: Floats = in_levels(self._refiner(inputs, blocks)[:, 0], steps)
            restored = (window[:, HALO:-HALO, HALO:-HALO] + correction).reshape(-1, BLOCK)
            squares(self._picture)[places] = to_bytes(restored - 128).reshape(-1, BLOCK, BLOCK)
            return correction

        batches = np.array_split(changed, -(-len(changed) // self._at_once))
        corrections = list(self._workers.map(refine, batches))  # all read before any is written
        for blocks, correction in zip(batches, corrections, strict=True):
            squares(self.correction)[np.divmod(blocks, columns)] = correction
        self.pixels = np.ascontiguousarray(plane.pixels)
