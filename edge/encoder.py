"""Encodes a recording under rate control: each frame's step, focus and bits."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from edge.bitrate import BitrateControl
from edge.front.device import Measured
from edge.noise import with_noise
from edge.rate import RatePlan
from protocol.chunks import ChunkEncoder
from protocol.codec.sampler import FIXED_AIM, Aim
from protocol.colour import from_rgb
from protocol.detections import Detections
from protocol.messages import Chunk, Hello
from protocol.pictures import Frame

FOCUS_LINGERS_US = 500_000  # so that a box missed for a few frames does not change the quality
FOCUS_SHARE = 0.7  # of the step
MIN_FOCUS_SHARE = 0.2


def trial_frames() -> list[Frame]:
    """Two tiny frames, with which to make numba load the codec before it is needed."""
    noise = np.random.default_rng(0).integers(256, size=(2, 64, 64, 3), dtype=np.uint8)
    return [Frame(from_rgb(pixels), index * 40_000) for index, pixels in enumerate(noise)]


class Encoder:
    def __init__(self, hello: Hello, plan: RatePlan) -> None:
        self.chunks = ChunkEncoder(hello, plan.operator)
        self._plan = plan
        self._charged_bytes = 0
        self._control = BitrateControl()
        self._recent: deque[tuple[int, NDArray[np.float32]]] = deque()
        self._interval_s = hello.frame_interval_us / 1e6
        self._last_time_us = -hello.frame_interval_us

    def add(
        self,
        frame: Frame,
        detections: Detections,
        link_bits_per_s: float | None = None,
        *,
        key: bool = False,
        measured: Measured | None = None,
    ) -> list[Chunk]:
        """Returns the chunks that this frame completes. A slow link lowers the plan's bitrate.

        `key` asks for a key frame now. A fixed schedule's groups are short, and stay as they are.
        """
        before = self.chunks.restart() if key and self._plan.schedule.adaptive else []
        rows = measured.rows if measured else None
        return before + self._add(frame, detections, link_bits_per_s, rows)

    def _add(
        self,
        frame: Frame,
        detections: Detections,
        link_bits_per_s: float | None,
        measured: Callable[[bool], NDArray[np.float32]] | None,
    ) -> list[Chunk]:
        plan, chunks = self._plan, self.chunks
        if plan.noise_snr_db is not None:
            frame = with_noise(frame, plan.noise_snr_db)
        if not plan.schedule.adaptive:
            return chunks.add(frame, detections, FIXED_AIM, measured)
        focus, focus_share = self._focus(frame.time_us, detections), FOCUS_SHARE / plan.background
        if plan.bits_per_s is None:
            step = plan.step * plan.background
            return chunks.add(frame, detections, Aim(step, focus_share, focus), measured)

        rate = min(plan.bits_per_s, link_bits_per_s or plan.bits_per_s)
        # What a slow link takes away comes out of the background first.
        focus_share = max(focus_share * rate / plan.bits_per_s, min(focus_share, MIN_FOCUS_SHARE))
        seconds, self._last_time_us = (frame.time_us - self._last_time_us) / 1e6, frame.time_us
        if frame.after_outage:  # the time without frames has earned no bits
            seconds = min(seconds, self._interval_s)
        until_key = chunks.frames_until_key
        bounds = self._control.bounds(rate, seconds, until_key / plan.schedule.group)
        completed = chunks.add(
            frame, detections, Aim(self._control.step, focus_share, focus, bounds), measured
        )
        # Since the last frame, as a chunk may also have been sent off between the two.
        bits, self._charged_bytes = 8 * (chunks.wire_bytes - self._charged_bytes), chunks.wire_bytes
        self._control.spent(bits, chunks.sampler.bits, chunks.sampler.step, key=until_key == 0)
        return completed

    def _focus(self, time_us: int, detections: Detections) -> NDArray[np.float32]:
        self._recent.append((time_us, detections.boxes))
        while time_us - self._recent[0][0] > FOCUS_LINGERS_US:
            self._recent.popleft()
        return np.concatenate([boxes for _, boxes in self._recent])
