"""Short vectors of numbers for numba, which leaves short loops scalar.

They are LLVM's portable vector types, so they suit x86 and Arm alike, and their integer
arithmetic wraps in the same way on both. Nothing checks bounds.
"""

from protocol.lanes.compiling import Lanes, Number, inlined, kernel, subroutine
from protocol.lanes.operations import (
    above,
    backwards,
    cast,
    filled,
    highest,
    interleaved,
    larger,
    load,
    load_rows,
    lowest_bit,
    opaque,
    pair_products,
    parts,
    prefetch,
    smaller,
    store,
    total,
    viewed,
)

__all__ = [
    "Lanes",
    "Number",
    "above",
    "backwards",
    "cast",
    "filled",
    "highest",
    "inlined",
    "interleaved",
    "kernel",
    "larger",
    "load",
    "load_rows",
    "lowest_bit",
    "opaque",
    "pair_products",
    "parts",
    "prefetch",
    "smaller",
    "store",
    "subroutine",
    "total",
    "viewed",
]
