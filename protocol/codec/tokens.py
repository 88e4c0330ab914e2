"""A signed number as a token for its size, then its sign and any further bits, sent as they are."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from protocol.codec.symbols import SymbolCoder
from protocol.codec.update import MAX_LEVEL

# Token t stands for the sizes from FLOORS[t] up to FLOORS[t + 1]: exact to 8, then half octaves.
FLOORS = np.array([*range(8), *(n << e for e in range(2, 14) for n in (2, 3)), MAX_LEVEL + 1])
TOKENS = (np.searchsorted(FLOORS, np.arange(MAX_LEVEL + 1), "right") - 1).astype(np.uint8)
COUNT = len(FLOORS) - 1
_CHOICES = (np.diff(FLOORS) * 2).astype(np.int32)


def code_rest(coder: SymbolCoder, floors: NDArray[np.int16], numbers: NDArray[np.int16]) -> None:
    """Writes what `numbers` hold beyond the `floors` of their tokens, or reads it into them."""
    places = np.flatnonzero(floors != 0)
    floor, number = floors.ravel()[places].astype(np.int32), numbers.ravel()[places]
    rest = (np.abs(number) - floor) * 2 + (number < 0)
    coder.code_uniform(_CHOICES[TOKENS[floor]], rest)
    numbers.ravel()[places] = (floor + (rest >> 1)) * (1 - (rest & 1) * 2)
