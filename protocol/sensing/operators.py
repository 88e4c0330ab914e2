"""Sensing operators: what is measured in each square block of a plane.

An operator is plain data, named by the hash of its bytes, so a recording can keep the one that
measured it. Its matrix follows from those bytes by integer rules alone, on any machine.
"""

from __future__ import annotations

import hashlib
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from protocol import bases
from protocol.errors import ProtocolError
from protocol.sensing.maps import BlockMap, DenseMap, OrderedMap, SeparableMap

BLOCK_SIZES = (16, 32)
DIGEST_BYTES = 12
_KINDS: dict[int, type[Operator]] = {}  # by tag


@dataclass(frozen=True)
class Operator(ABC):
    """Takes up to `max_count` linear measurements of a `block` x `block` square of pixels."""

    block: int
    parameters: bytes

    name: ClassVar[str]
    tag: ClassVar[int]
    # Orthonormal, and its first m measurements are a good operator for every m.
    nested: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        if "tag" in vars(cls):
            _KINDS[cls.tag] = cls

    def __post_init__(self) -> None:
        if self.block not in BLOCK_SIZES or not self._is_sound():
            raise ProtocolError(f"not a valid {self.name} operator on blocks of {self.block}")

    @abstractmethod
    def _is_sound(self) -> bool: ...

    @abstractmethod
    def matrix(self, count: int) -> NDArray[np.float32]:
        """(count, block * block), acting on the block's pixels in row order."""

    @property
    def max_count(self) -> int:
        return self.block**2

    @property
    def gain(self) -> float:
        """The length of each row of the matrix."""
        return 1.0

    def positions(self, count: int) -> NDArray[np.int64]:
        """(count, 2) coordinates in which measurements that lie near each other are alike."""
        return np.stack([np.zeros(count, np.int64), np.arange(count)], axis=1)

    def at(self, count: int) -> BlockMap:
        """The forward map and its inverses for `count` measurements a block."""
        return _cached_map(self, count)

    def _map(self, count: int) -> BlockMap:
        matrix = self.matrix(count).astype(np.float64)
        ridge = self.gain**2 * np.eye(count)
        inverse = np.linalg.solve(matrix @ matrix.T + 0.01 * ridge, matrix)
        spread = matrix @ bases.picture_covariance(self.block)
        estimator = np.linalg.solve(spread @ matrix.T + ridge, spread)
        return DenseMap(self.block, matrix, inverse, estimator).converted(np.float32)

    def to_bytes(self) -> bytes:
        return bytes([self.tag, self.block]) + self.parameters

    @cached_property
    def digest(self) -> bytes:
        return hashlib.sha256(self.to_bytes()).digest()[:DIGEST_BYTES]


@lru_cache(maxsize=64)
def _cached_map(operator: Operator, count: int) -> BlockMap:
    return operator._map(count)


class Learned(Operator):
    """A trained separable transform: entries of `basis @ block @ basis.T`, in a trained order.

    Each row of the basis is even or odd, which halves the codec's work.
    """

    name, tag, nested = "learned", 1, True

    @classmethod
    def of(cls, basis: NDArray[np.floating], order: NDArray[np.integer]) -> Learned:
        return cls(len(basis), basis.astype("<f4").tobytes() + order.astype("<u2").tobytes())

    @property
    def basis(self) -> NDArray[np.float32]:
        return np.frombuffer(self.parameters, "<f4", self.block**2).reshape(self.block, -1)

    @property
    def order(self) -> NDArray[np.int64]:
        return np.frombuffer(self.parameters, "<u2", offset=4 * self.block**2).astype(np.int64)

    @property
    def odd_rows(self) -> NDArray[np.bool_]:
        """Whether each row of the basis changes sign in a mirror. The others stay the same."""
        return self._likeness_in_a_mirror() < 0

    def _likeness_in_a_mirror(self) -> NDArray[np.float32]:
        return np.asarray((self.basis * self.basis[:, ::-1]).sum(1))

    def _is_sound(self) -> bool:
        return (
            len(self.parameters) == 6 * self.block**2
            and np.array_equal(np.sort(self.order), np.arange(self.block**2))
            and bool((np.abs(self.basis) <= 1).all())
            and np.allclose(self.basis @ self.basis.T, np.eye(self.block), atol=1e-4)
            and np.allclose(abs(self._likeness_in_a_mirror()), 1, atol=1e-4)
        )

    def matrix(self, count: int) -> NDArray[np.float32]:
        return np.kron(self.basis, self.basis).astype(np.float32)[self.order[:count]]

    def positions(self, count: int) -> NDArray[np.int64]:
        return np.stack(np.divmod(self.order[:count], self.block), axis=1)

    def unordered(self) -> BlockMap:
        """All the measurements, in the product's own order, which spares a slow shuffle."""
        return SeparableMap(self.block, self.basis.copy())

    def _map(self, count: int) -> BlockMap:
        down, across = self.positions(count).T
        k = int(max(down.max(), across.max())) + 1
        entries = down * k + across
        owners, measured = np.zeros(k * k, np.int64), np.zeros(k * k, np.float32)
        owners[entries], measured[entries] = np.arange(count), 1
        return OrderedMap(self.block, self.basis[:k].copy(), entries, owners, measured)


class Ccn(Operator):
    """A 3x3 kernel of the detector's first layer at stride 1, then uniform pooling.

    Pooling keeps only places where the kernel lies wholly inside the block, so blocks stay
    independent and every measurement is a value of the layer itself.
    """

    name, tag = "ccn", 2

    @classmethod
    def of(cls, kernel: NDArray[np.floating], block: int) -> Ccn:
        return cls(block, kernel.astype("<f4").tobytes())

    @property
    def kernel(self) -> NDArray[np.float32]:
        return np.frombuffer(self.parameters, "<f4").reshape(3, 3)

    def _is_sound(self) -> bool:
        return len(self.parameters) == 36 and 0.1 <= np.abs(self.kernel).max() <= 10

    @property
    def max_count(self) -> int:
        return (self.block - 2) ** 2

    @property
    def gain(self) -> float:
        return math.hypot(*self.kernel.ravel().tolist())

    def positions(self, count: int) -> NDArray[np.int64]:
        """(count, 2) row and column of the kernel's centre: the most even lattice, row by row."""
        side, k = self.block - 2, np.arange(count)

        def closest_pair(stride: int) -> int:
            across = k[1:] * stride % count
            return int((k[1:] ** 2 + np.minimum(across, count - across) ** 2).min(initial=count**2))

        stride = max(range(1, count + 1), key=closest_pair)
        lattice = np.stack([2 * k + 1, 2 * (k * stride % count) + math.gcd(stride, count)], axis=1)
        places: NDArray[np.int64] = lattice * side // (2 * count)
        if len(np.unique(places, axis=0)) < count:  # so dense that lattice points share a pixel
            places = np.stack(np.divmod(k * side**2 // count, side), axis=1)
        return places + 1

    def matrix(self, count: int) -> NDArray[np.float32]:
        rows = np.zeros((count, self.block, self.block), np.float32)
        for row, (y, x) in zip(rows, self.positions(count), strict=True):
            row[y - 1 : y + 2, x - 1 : x + 2] = self.kernel
        return rows.reshape(count, -1)


@lru_cache(maxsize=16)
def operator_from_bytes(data: bytes) -> Operator:
    if len(data) < 2 or data[0] not in _KINDS:
        raise ProtocolError("an operator of a kind that this version does not know")
    return _KINDS[data[0]](data[1], data[2:])
