"""Training episodes for the decoder: clips put through the real codec at a random setting."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cloud.csvideonet.evidence import Evidence, gather_evidence
from cloud.csvideonet.shapes import LEVELS_PER_UNIT
from protocol.codec.layout import Layout, Schedule
from protocol.codec.sampler import FIXED_AIM, Aim, Sampler
from protocol.codec.update import MeasuredPlane
from protocol.pictures import Picture, PictureFormat
from protocol.sensing import baseline
from protocol.sensing.maps import Array
from protocol.sensing.operators import Ccn, Operator
from training.decoder.footage import Clip, Footage

SIDE = 96
CUT_CHANCE = 0.05
DIM_CHANCE = 0.05
_SENSING_CHANCES = {"learned": 0.78, "ccn": 0.19, "bernoulli": 0.03}
_STILL_RATES = (0.04, 0.1, 0.2, 0.2, 0.2, 0.25, 0.33, 0.33, 0.33, 0.5)


@dataclass(frozen=True, eq=False)
class Episode:
    """Frames from a key frame on. If `looks_ahead`, the last one is the next key frame."""

    name: str
    truth: Array  # (frames, N, 1, H, W)
    evidence: list[Evidence]
    looks_ahead: bool


def varied_clip(
    footage: Footage, rng: np.random.Generator, frames: int, side: int, synthetic: float, even: bool
) -> Clip:
    """What `footage.clip` gives, but now and then dim, or with a cut."""
    clip = footage.clip(rng, frames, side, synthetic, even)
    if rng.random() < DIM_CHANCE:
        clip = (clip * rng.uniform(0.05, 0.4) + rng.choice([0, 16, 150])).astype(np.uint8)
    if len(clip) > 1 and rng.random() < CUT_CHANCE:
        cut = int(rng.integers(1, len(clip)))
        after = varied_clip(footage, rng, len(clip) - cut, clip.shape[1], synthetic, even)
        side = after.shape[1]
        return np.concatenate([clip[:cut, :side, :side], after])
    return clip


class Episodes:
    def __init__(
        self,
        footage: Footage,
        learned: Operator,
        kernel: NDArray[np.float32],
        convert: Callable[[NDArray[np.generic]], Array],
        seed: int,
    ) -> None:
        self._footage, self._learned, self._kernel = footage, learned, kernel
        self._convert = convert
        self._rng = np.random.default_rng(seed)

    def _operator(self, block: int) -> Operator:
        name = self._rng.choice(list(_SENSING_CHANCES), p=list(_SENSING_CHANCES.values()))
        if name == "learned":
            return self._learned
        return Ccn.of(self._kernel, block) if name == "ccn" else baseline(name, block)

    def stills(self, batch: int) -> Episode:
        operator = self._operator(16)
        if self._rng.random() < 0.3:
            return self._episode("key", operator, Schedule.by_change(operator), batch, 1, 0.4)
        rate = self._rng.choice(_STILL_RATES)
        operator = self._operator(32) if rate == 0.2 else operator
        schedule = Schedule.at_rate(rate, operator)
        # The key frames of --cr come from video, and have about a fifth of their pixels' count.
        return self._episode("still", operator, schedule, batch, 1, 0.1 if rate == 0.2 else 0.9)

    def video(self, batch: int) -> Episode:
        # Complete streams are the refiner's.
        if self._rng.random() < 0.3 and not (operator := self._operator(16)).nested:
            return self._episode("adaptive", operator, Schedule.by_change(operator), batch, 9, 0.25)
        schedule = Schedule.at_paper_ratio(self._rng.choice([16, *[25, 50, 100] * 4]))
        if self._rng.random() < 0.07:
            return self._episode("live", self._operator(32), schedule, batch, 8, 0.15)
        return self._episode("fixed", self._operator(32), schedule, batch, schedule.group + 1, 0.15)

    def _measured(self, clip: Clip, layout: Layout) -> list[MeasuredPlane]:
        sampler, schedule = Sampler(layout), layout.schedule
        aim = Aim(16 * 2 ** self._rng.normal(0, 0.6)) if schedule.adaptive else FIXED_AIM
        planes = []
        for index, luma in enumerate(clip):
            picture = Picture(layout.format, (luma,))
            update = sampler.sample(picture, aim, key=index % schedule.group == 0)
            planes.append(sampler.state.planes(update)[0])
        return planes

    def _episode(
        self,
        kind: str,
        operator: Operator,
        schedule: Schedule,
        batch: int,
        frames: int,
        synthetic: float,
    ) -> Episode:
        layout = Layout(PictureFormat(SIDE, SIDE, gray=True), operator, schedule)
        # Adaptive streams come from cameras, whose few clips would drown among the small ones.
        clips = [
            varied_clip(self._footage, self._rng, frames, SIDE, synthetic, schedule.adaptive)
            for _ in range(batch)
        ]
        looks_ahead = frames > schedule.group
        evidence = []
        for index, planes in enumerate(
            zip(*(self._measured(c, layout) for c in clips), strict=True)
        ):
            age = index % schedule.group
            evidence.append(
                gather_evidence(
                    planes,
                    operator,
                    adaptive=schedule.adaptive,
                    age=age,
                    next_key_in=schedule.group - age if looks_ahead and age else None,
                    convert=self._convert,
                )
            )
        truth = (np.stack(clips, 1)[:, :, None] - np.float32(128)) / LEVELS_PER_UNIT
        name = f"{kind}_{operator.name}"
        return Episode(name, self._convert(truth), evidence, looks_ahead)
