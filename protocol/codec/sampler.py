"""The edge's half of the closed loop: pictures in, quantised updates out."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from protocol.codec.layout import Layout
from protocol.codec.ledger import Ledger
from protocol.codec.quantiser import quantise, round_all
from protocol.codec.sensors import Sensed, new_sensor
from protocol.codec.update import UNITS_PER_LEVEL, Steps, Update
from protocol.pictures import Picture

KEY_STEP_SHARE = 0.55  # a key frame's detail is reused by the frames after it
MAX_LUMA_ERROR = 0.11  # mean squared, in steps squared; grain would otherwise triple it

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


class _Trial(NamedTuple):
    """A frame quantised on one rung. `bands` and `errors` have a row for each sensed block."""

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
        self._layout, self._sensor, self._ledger = layout, new_sensor(layout), Ledger(layout)
        self.state = self._sensor.state
        self.step = self.bits = 0.0
        self._rung = 0

    def sample(
        self, picture: Picture, aim: Aim, *, key: bool, measured: NDArray[np.float32] | None = None
    ) -> Update:
        adaptive, ledger = self._layout.schedule.adaptive, self._ledger
        # At the foot of the ladder, the error that is left lies in the blocks that rest.
        everything = key or not adaptive or self._rung == -MAX_RUNGS_DOWN
        ledger.aim(aim.step, aim.focus_share, aim.focus, everything)
        sensed = self._sensor.sense(picture, key, ledger.steps, ledger.wanted, measured)
        update = self._selected(sensed, aim, key) if adaptive else self._whole(sensed, aim, key)
        self.state.correct(update)
        return update

    def _whole(self, sensed: Sensed, aim: Aim, key: bool) -> Update:
        layout = self._layout
        steps = Steps.near(aim.step * layout.operator.gain, 1)
        levels = np.empty(sensed.changes.size, np.int16)
        round_all(sensed.changes, steps.plain / UNITS_PER_LEVEL, levels)
        bands = np.full(layout.blocks, len(layout.band_edges(key)) - 1, np.uint8)
        return Update(key, steps, bands, sensed.modes, levels)

    def _selected(self, sensed: Sensed, aim: Aim, key: bool) -> Update:
        blocks, share = sensed.blocks, KEY_STEP_SHARE if key else 1
        sensed.modes[:] |= self._ledger.focus[blocks]
        rung, trial = self._choose(sensed, aim, aim.step * share, key)
        self._ledger.note(blocks, trial.errors, share * RUNG**rung)
        self.step, self.bits = aim.step * RUNG**rung, trial.bits
        bands, modes = np.zeros((2, self._layout.blocks), np.uint8)
        bands[blocks], modes[blocks] = trial.bands, sensed.modes * (trial.bands > 0)
        return Update(key, trial.steps, bands, modes, trial.levels, sensed.vectors)

    def _choose(self, sensed: Sensed, aim: Aim, step: float, key: bool) -> tuple[int, _Trial]:
        layout, trials = self._layout, dict[int, _Trial]()

        def trial(rung: int) -> _Trial:
            if rung not in trials:
                steps = Steps.near(step * RUNG**rung * layout.operator.gain, aim.focus_share)
                trials[rung] = self._trial(sensed, steps, key)
            return trials[rung]

        def too_rough(rung: int) -> bool:
            error = self._ledger.luma_error(self._sensor.drift, sensed.blocks, trial(rung).errors)
            return error > MAX_LUMA_ERROR * aim.step**2 * layout.format.width * layout.format.height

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

    def _trial(self, sensed: Sensed, steps: Steps, key: bool) -> _Trial:
        rows = len(sensed.blocks)
        levels = np.empty(rows * self._layout.schedule.count(key), np.int16)
        bands, errors = np.empty(rows, np.uint8), np.empty(rows, np.float32)
        count, bits = quantise(
            sensed.changes,
            self._sensor.unit,
            sensed.starts,
            sensed.modes,
            sensed.idle_errors,
            sensed.energies,
            self._sensor.measurements,
            steps,
            self._layout.band_edges(key),
            self._layout.operator.nested,
            levels,
            bands,
            errors,
        )
        return _Trial(steps, levels[:count], bands, errors, bits + sensed.vector_bits)


def _first(rungs: range, holds: Callable[[int], bool]) -> int:
    """The first rung from which on `holds`, or the one after the last."""
    return rungs.start + bisect_left(rungs, True, key=holds)
