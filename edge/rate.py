"""From the options to an operator, a schedule and the rate to aim at."""

from __future__ import annotations

import secrets
import time
from dataclasses import dataclass, replace
from pathlib import Path

from edge.ccn_yolo.model import model_path, read_sensing_kernel
from edge.options import DEFAULT_QUALITY, EdgeOptions, Sensing
from protocol.codec.layout import Schedule
from protocol.messages import RECORDING_ID_BYTES, VERSION, Hello
from protocol.sensing import LEARNED_FILE, baseline, read_operator
from protocol.sensing.operators import Ccn, Operator
from protocol.units import bits_per_second

QUALITY_POINTS_PER_HALVING = 12.5  # of the step, which is one 8-bit level at quality 100


@dataclass(frozen=True)
class RatePlan:
    operator: Operator
    schedule: Schedule
    step: float = 0  # under --quality
    bits_per_s: float | None = None  # under --bitrate
    background: float = 1  # times the step, outside the detections
    noise_snr_db: float | None = None

    def hello(self, camera: str, frame_interval_us: int, labels: tuple[str, ...]) -> Hello:
        """The greeting of a new recording that starts now."""
        return Hello(
            VERSION,
            secrets.token_bytes(RECORDING_ID_BYTES),
            camera,
            time.time_ns() // 1000,
            frame_interval_us,
            labels,
            self.schedule,
            self.operator.digest,
            self.operator.to_bytes(),
        )


def _operator(options: EdgeOptions) -> Operator:
    if options.sensing == Sensing.learned:
        return read_operator(Path(options.operator or LEARNED_FILE))
    block = 32 if options.cr else 16  # each paper's own size
    if options.sensing == Sensing.ccn:
        return Ccn.of(read_sensing_kernel(model_path(options.detector)), block)
    return baseline(options.sensing.value, block)


def plan_rate(options: EdgeOptions) -> RatePlan:
    return replace(_plan(options), noise_snr_db=options.noise_snr)


def _plan(options: EdgeOptions) -> RatePlan:
    operator = _operator(options)
    if options.cr is not None:
        return RatePlan(operator, Schedule.at_paper_ratio(options.cr))
    if options.rate is not None:
        return RatePlan(operator, Schedule.at_rate(options.rate, operator))
    step = 2 ** ((100 - (options.quality or DEFAULT_QUALITY)) / QUALITY_POINTS_PER_HALVING)
    bits_per_s = None if options.bitrate is None else bits_per_second(options.bitrate, "--bitrate")
    return RatePlan(operator, Schedule.by_change(operator), step, bits_per_s, options.background)
