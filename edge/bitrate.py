"""Holds a stream at a bitrate, by steering the step and bounding each frame."""

from __future__ import annotations

from protocol.codec.update import MAX_STEP_UNITS, UNITS_PER_LEVEL

# The stream never runs more than this far ahead of its rate, or behind it. Twice this, with room
# for a wrong estimate, is under a tenth of any five seconds.
SLACK_S = 0.19
FIRST_STEP, FINEST_STEP = 16.0, 1.0
_COARSEST_STEP = MAX_STEP_UNITS / UNITS_PER_LEVEL


class BitrateControl:
    """Call `bounds` before each frame and `spent` after it."""

    def __init__(self) -> None:
        self.step = FIRST_STEP
        self._ahead_s = -SLACK_S  # what has been sent beyond the rate, in seconds of it
        self._actual_per_estimate = 1.0
        self._overhead_bits = 0.0

    def bounds(self, bits_per_s: float, seconds: float, until_key: float) -> tuple[float, float]:
        """The range for the frame's estimated bits. It lasts `seconds`.

        `until_key` falls from 1 after a key frame to 0 before the next. Slack is saved up
        meanwhile, as a key frame needs all of it.
        """
        self._rate, self._seconds = bits_per_s, seconds
        behind_plan_s = 0.8 * SLACK_S * (2 * until_key - 1) - self._ahead_s
        self._target_s = max(seconds / 4, seconds + behind_plan_s * min(1, seconds / 0.4))
        fewest, most = (
            ((seconds + limit - self._ahead_s) * bits_per_s - self._overhead_bits)
            / self._actual_per_estimate
            for limit in (-SLACK_S, SLACK_S)
        )
        return fewest, max(most, 0)

    def spent(self, bits: int, estimate: float, step: float, key: bool) -> None:
        """`step` is the one that the frame had in the end."""
        taken_s = bits / self._rate
        # What a still scene leaves unused is gone: spending it later would break the rate.
        self._ahead_s = max(-SLACK_S, self._ahead_s + taken_s - self._seconds)
        trust = estimate / (estimate + self._rate * SLACK_S)
        ratio = (bits - self._overhead_bits) / max(estimate, 1)
        self._actual_per_estimate += trust * (min(max(ratio, 0.5), 2) - self._actual_per_estimate)
        unexplained = max(0, bits - estimate * self._actual_per_estimate)
        self._overhead_bits += 0.2 * (1 - trust) * (unexplained - self._overhead_bits)
        if key:
            self.step = (self.step * step) ** 0.5
        else:
            self.step = step * min(max(taken_s / self._target_s, 0.3), 3) ** 0.15
        self.step = min(max(self.step, FINEST_STEP), _COARSEST_STEP)
