"""The edge's half of the closed loop: pictures in, quantised updates out."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from protocol.codec.layout import Layout
from protocol.codec.quantiser import quantise, round_all
from protocol.codec.sensors import Sensed, new_sensor
from protocol.codec.update import FOCUSED, Steps, Update
from protocol.pictures import Picture

KEY_STEP_SHARE = 0.55  # a key frame's detail is reused by the frames after it
MAX_LUMA_ERROR = 0.11  # mean squared, in steps squared; grain would otherwise triple it
REFINE_BELOW = 0.7  # of the step at which a resting block was last sensed

# A frame that misses its aim climbs up or down a ladder of steps.
RUNG = 2 ** (1 / 8)
MAX_RUNGS_UP = 63
MAX_RUNGS_DOWN = 15


@dataclass(frozen=True)
class Aim:
    """What the edge wants of a frame. Steps are in 8-bit levels.

    With a range of `bits`, the steps give way to keep the estimate in it. Without, they get finer
    if that is needed to keep the luma error under its ceiling.
    """

    step: float
    focus_share: float = 1  # of the step, for the blocks in focus
    focus: NDArray[np.float32] | None = None  # (n, 4) boxes
    bits: tuple[float, float] | None = None


FIXED_AIM = Aim(1.5)  # for fixed schedules: fine enough to cost under 0.05 dB


@dataclass(frozen=True, eq=False)
class _Trial:
    steps: Steps
    levels: NDArray[np.int16]
    bands: NDArray[np.uint8]
    errors: NDArray[np.float32]
    bits: float


class Sampler:
    """Senses and quantises the frames of one layout, and keeps the state that the cloud will.

    After each frame, `step` is what became of the aim's, and `bits` the estimate of its size.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout, self._sensor = layout, new_sensor(layout)
        self.state = self._sensor.state
        self.step = self.bits = 0.0
        self._errors = np.zeros(layout.blocks, np.float32)
        self._sensed_at = np.zeros(layout.blocks, np.float32)  # each block's step then
        self._rung = 0

    def sample(
        self, picture: Picture, aim: Aim, *, key: bool, measured: NDArray[np.float32] | None = None
    ) -> Update:
        layout = self._layout
        focused = self._focused(aim.focus)
        aimed = (aim.step * np.where(focused, aim.focus_share, 1)).astype(np.float32)
        # At the foot of the ladder, the error that is left lies in the blocks that rest.
        everything = key or not layout.schedule.adaptive or self._rung == -MAX_RUNGS_DOWN
        wanted = (aimed < REFINE_BELOW * self._sensed_at) | everything
        sensed = self._sensor.sense(picture, key, aimed, wanted, measured)
        modes = np.zeros(layout.blocks, np.uint8)
        modes[sensed.blocks] = sensed.modes | focused[sensed.blocks] * np.uint8(FOCUSED)

        if layout.schedule.adaptive:
            step = aim.step * (KEY_STEP_SHARE if key else 1)
            rung, trial = self._choose(sensed, modes[sensed.blocks], aim, step, key)
            self._errors[sensed.blocks] = trial.errors
            self._sensed_at[sensed.blocks] = aimed[sensed.blocks] * (step * RUNG**rung / aim.step)
            self.step, self.bits = aim.step * RUNG**rung, trial.bits
            steps, levels, sent = trial.steps, trial.levels, trial.bands
        else:
            steps = Steps.near(aim.step * layout.operator.gain, aim.focus_share)
            levels = np.empty(sensed.changes.size, np.int16)
            round_all(sensed.changes, steps.in_levels(modes), levels.reshape(layout.blocks, -1))
            sent = np.full(layout.blocks, len(layout.band_edges(key)) - 1, np.uint8)

        bands = np.zeros(layout.blocks, np.uint8)
        bands[sensed.blocks] = sent
        update = Update(key, steps, bands, modes * (bands > 0), levels, sensed.vectors)
        self.state.correct(update)
        return update

    def _choose(
        self, sensed: Sensed, modes: NDArray[np.uint8], aim: Aim, step: float, key: bool
    ) -> tuple[int, _Trial]:
        layout = self._layout

        @cache
        def trial(rung: int) -> _Trial:
            steps = Steps.near(step * RUNG**rung * layout.operator.gain, aim.focus_share)
            return self._trial(sensed, modes, steps, key)

        def too_rough(rung: int) -> bool:
            errors = self._errors + self._sensor.drift
            errors[sensed.blocks] = trial(rung).errors
            pixels = layout.format.width * layout.format.height
            return bool(errors[layout.spans[0]].sum() > MAX_LUMA_ERROR * aim.step**2 * pixels)

        rung = 0
        if aim.bits is not None:
            fewest, most = aim.bits
            if trial(0).bits < fewest:
                rung = _first(range(-MAX_RUNGS_DOWN, 0), lambda r: trial(r).bits < fewest) - 1
            if trial(rung).bits > most:
                rung = _first(range(rung, MAX_RUNGS_UP), lambda r: trial(r).bits <= most)
        elif layout.complete:  # only then is the measurements' error the picture's
            rung = min(self._rung + 1, 0)
            while rung > -MAX_RUNGS_DOWN and too_rough(rung):
                rung -= 1
            self._rung = rung
        return rung, trial(rung)

    def _trial(self, sensed: Sensed, modes: NDArray[np.uint8], steps: Steps, key: bool) -> _Trial:
        levels = np.empty(sensed.changes.size, np.int16)
        bands, errors = np.empty(len(modes), np.uint8), np.empty(len(modes), np.float32)
        count, bits = quantise(
            sensed.changes,
            sensed.idle_errors,
            sensed.energies,
            modes,
            steps.in_levels(modes),
            self._sensor.measurements,
            self._layout.band_edges(key),
            self._layout.operator.nested,
            levels,
            bands,
            errors,
        )
        return _Trial(steps, levels[:count], bands, errors, bits + sensed.vector_bits)

    def _focused(self, boxes: NDArray[np.float32] | None) -> NDArray[np.bool_]:
        layout = self._layout
        focused = np.zeros(layout.blocks, np.bool_)
        if boxes is None:
            return focused
        for index, (grid, span) in enumerate(zip(layout.grids, layout.spans, strict=True)):
            in_blocks = boxes / (layout.operator.block * (2 if index else 1))
            for left, top, right, bottom in in_blocks.clip(0).astype(int).tolist():
                focused[span].reshape(grid)[top : bottom + 1, left : right + 1] = True
        return focused


def _first(rungs: range, holds: Callable[[int], bool]) -> int:
    """The first rung from which on `holds`, or the one after the last."""
    return rungs.start + bisect_left(rungs, True, key=holds)
