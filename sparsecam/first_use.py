"""numba loads the codec when it is first called. This calls it while there is time to spare."""

from collections import deque

from edge.encoder import trial_frames
from edge.options import EdgeOptions
from sparsecam.roundtrip import Stream


def load_decoder() -> None:
    deque(Stream(trial_frames(), EdgeOptions(), interval_us=1).measured(), maxlen=0)
