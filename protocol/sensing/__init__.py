"""What is measured in each block, and the operators that ship with the project."""

from __future__ import annotations

from pathlib import Path

from protocol.errors import ProtocolError, SparsecamError
from protocol.sensing.operators import Bernoulli, Operator, operator_from_bytes

LEARNED_FILE = Path(__file__).with_name("learned.operator")


def read_operator(path: Path) -> Operator:
    try:
        return operator_from_bytes(path.read_bytes())
    except ProtocolError as error:
        raise SparsecamError(f"{path} is not an operator file: {error}") from error


def shipped_learned() -> Operator:
    return read_operator(LEARNED_FILE)


def shipped_bernoulli(block: int) -> Operator:
    return Bernoulli(block, b"sparsecam")
