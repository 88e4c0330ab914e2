"""CSVideoNet's torch modules. Only training and the torch back end import this package.

Pictures are (N, 1, H, W) luma as (value - 128) / 64, with H and W divisible by 16. Cues, flow and
momentum are at one eighth of that size, the LSTM's memory at one quarter. Warping and projection
onto the measurements happen between the modules, so they serve every sensing operator.
"""

from __future__ import annotations

from torch import nn

from cloud.csvideonet.network.key import KeyCnn
from cloud.csvideonet.network.motion import Motion, warp
from cloud.csvideonet.network.refiner import Refiner
from cloud.csvideonet.network.synthesis import Synthesis

__all__ = ["CsVideoNet", "Refiner", "warp"]


class CsVideoNet(nn.Module):
    def __init__(self, best: bool) -> None:
        super().__init__()
        self.best = best
        self.key = KeyCnn(best)
        self.motion = Motion(best)
        self.synthesis = Synthesis(best)
