"""The order in which CSVideoNet's modules and the projections run.

Written once for all uses: training and the torch back end pass tensors, the others NumPy arrays.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from cloud.csvideonet.evidence import Evidence
from cloud.csvideonet.shapes import CUE_CELL, MEMORY, MEMORY_CELL, MOMENTUM
from protocol.sensing.maps import Array


@dataclass(frozen=True, eq=False)
class Carry:
    """A restored frame, and what the next one inherits from it."""

    picture: Array
    momentum: Array
    memory: Array


@dataclass(frozen=True)
class Recurrence:
    key: Callable[..., Array]
    motion: Callable[..., Sequence[Array]]
    synthesis: Callable[..., Sequence[Array]]
    warp: Callable[[Array, Array], Array]
    zeros: Callable[[tuple[int, ...]], Array]
    flow_steps: int = 2
    thrifty: bool = False  # with fewer flow steps far from the next key frame, which help least

    def _blank(self, picture: Array, channels: int, cell: int) -> Array:
        count, _, height, width = picture.shape
        return self.zeros((count, channels, height // cell, width // cell))

    def start(self, evidence: Evidence) -> Carry:
        """Restores a key frame."""
        picture = evidence.projected(self.key(evidence.linear, evidence.cues))
        momentum = self._blank(picture, MOMENTUM, CUE_CELL)
        return Carry(picture, momentum, self._blank(picture, MEMORY, MEMORY_CELL))

    def follow(
        self, carry: Carry, frames: Sequence[Evidence], next_key: Carry | None
    ) -> Iterator[Carry]:
        """Restores consecutive non-key frames, with the help of the key frame after them if any."""
        guesses = self._look_ahead(next_key, frames) if next_key else [None] * len(frames)
        for evidence, ahead in zip(frames, guesses, strict=True):
            carry = self._advance(carry, evidence, ahead)
            yield carry

    def _look_ahead(self, next_key: Carry, frames: Sequence[Evidence]) -> list[Array]:
        """The next key frame, warped back onto each of the `frames` that lead up to it.

        The flow grows frame by frame and the key frame is sampled afresh, so blur does not add up.
        """
        reference = guess = next_key.picture
        flow, momentum = self._blank(guess, 2, CUE_CELL), next_key.momentum
        guesses = []
        for index, evidence in reversed(list(enumerate(frames))):
            for _ in range(min(self.flow_steps, index // 2) if self.thrifty else self.flow_steps):
                residual = evidence.residual(guess)
                flow, momentum = self.motion(
                    guess, residual, residual, flow, momentum, evidence.cues
                )
                guess = self.warp(reference, flow)
            guesses.append(guess)
        return guesses[::-1]

    def _advance(self, carry: Carry, evidence: Evidence, ahead: Array | None) -> Carry:
        if ahead is None:
            rival, rival_residual = evidence.linear, self.zeros(evidence.linear.shape)
        else:
            rival, rival_residual = evidence.fitted(ahead)
        guess, flow, momentum = carry.picture, self._blank(rival, 2, CUE_CELL), carry.momentum
        for _ in range(self.flow_steps):
            residual = evidence.residual(guess)
            flow, momentum = self.motion(
                guess, residual, rival - guess, flow, momentum, evidence.cues
            )
            guess = self.warp(carry.picture, flow)
        picture, memory = self.synthesis(
            *evidence.fitted(guess), rival, rival_residual, carry.memory, evidence.cues
        )
        picture = evidence.projected(picture)
        if evidence.changed is not None:  # any other block stays exactly as it was
            picture = carry.picture + evidence.changed * (picture - carry.picture)
        return Carry(picture, momentum, memory)
