"""Simulated sensor noise, for the CSVideoNet paper's experiment."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from protocol.pictures import Frame, Picture, Plane


def with_noise(frame: Frame, snr_db: float) -> Frame:
    """Adds white Gaussian noise whose power is `snr_db` below the mean square of the luma.

    The frame's time seeds it, so a file always gives the same stream.
    """
    rng = np.random.default_rng(frame.time_us)
    picture = frame.picture
    deviation = np.sqrt(np.square(picture.planes[0], dtype=np.float32).mean()) / 10 ** (snr_db / 20)

    def noisy(plane: Plane) -> Plane:
        values = plane + deviation * rng.standard_normal(plane.shape, np.float32)
        return values.round().clip(0, 255).astype(np.uint8)

    return replace(frame, picture=Picture(picture.format, tuple(map(noisy, picture.planes))))
