"""What is measured in each block, and the operators that ship with the project."""

from __future__ import annotations

from pathlib import Path

from protocol.errors import ProtocolError, SparsecamError
from protocol.sensing.baselines import Adagio, Bernoulli, Gaussian, RandomConvolution, Sparse
from protocol.sensing.operators import Ccn, Operator, operator_from_bytes

LEARNED_FILE = Path(__file__).with_name("learned.operator")
SMALL_LEARNED_FILE = Path(__file__).with_name("learned_16.operator")
PLAIN_KERNEL_FILE = Path(__file__).with_name("plain_kernel.operator")
PLAIN_KERNEL = "plain-kernel"  # of a detector that was trained without the coherence regulariser
_SEEDED = {kind.name: kind for kind in (Bernoulli, Gaussian, RandomConvolution, Sparse)}


def read_operator(path: Path) -> Operator:
    try:
        return operator_from_bytes(path.read_bytes())
    except ProtocolError as error:
        raise SparsecamError(f"{path} is not an operator file: {error}") from error


def shipped_learned() -> Operator:
    return read_operator(LEARNED_FILE)


def baseline(name: str, block: int) -> Operator:
    if name == PLAIN_KERNEL:
        return Ccn(block, read_operator(PLAIN_KERNEL_FILE).parameters)
    if name == Adagio.name:
        components = read_operator(SMALL_LEARNED_FILE if block == 16 else LEARNED_FILE)
        return Adagio(block, components.parameters)
    return _SEEDED[name](block, b"sparsecam")
