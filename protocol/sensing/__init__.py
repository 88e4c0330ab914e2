"""What is measured in each block, and the operators that ship with the project."""

from __future__ import annotations

from functools import cache
from pathlib import Path

from protocol.sensing.operators import Bernoulli, Operator, operator_from_bytes

LEARNED_FILE = Path(__file__).with_name("learned.operator")


@cache
def shipped_learned() -> Operator:
    return operator_from_bytes(LEARNED_FILE.read_bytes())


def shipped_bernoulli(block: int) -> Operator:
    return Bernoulli(block, b"sparsecam")
