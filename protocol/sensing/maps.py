"""An operator's linear maps at one measurement count.

The maps use only what NumPy arrays and torch tensors share, so the edge, the decoders and
training all run this code. Pixels are centred: value - 128, or any multiple of that.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any, TypeAlias

Array: TypeAlias = Any  # a NumPy array or a torch tensor, float32 unless it holds indices


def to_blocks(pictures: Array, block: int) -> Array:
    """(..., H, W) to (blocks, block, block), in row order. H and W divide by `block`."""
    columns = pictures.shape[-1] // block
    return pictures.reshape(-1, block, columns, block).swapaxes(1, 2).reshape(-1, block, block)


def from_blocks(blocks: Array, shape: tuple[int, ...]) -> Array:
    block = blocks.shape[-1]
    return blocks.reshape(-1, shape[-1] // block, block, block).swapaxes(1, 2).reshape(shape)


@dataclass(frozen=True, eq=False)
class BlockMap:
    """Maps blocks (n, block, block) to measurements (n, count) and back."""

    block: int

    def sense(self, blocks: Array) -> Array:
        raise NotImplementedError

    def invert(self, measurements: Array) -> Array:
        """The least-squares inverse: the blocks of least energy with these measurements."""
        raise NotImplementedError

    def estimate(self, measurements: Array) -> Array:
        """The likeliest natural blocks with these measurements."""
        return self.invert(measurements)

    def converted(self, convert: Callable[[Any], Array]) -> BlockMap:
        """The same map with `convert` applied to each of its arrays."""
        return replace(self, **{f.name: convert(getattr(self, f.name)) for f in fields(self)[1:]})


@dataclass(frozen=True, eq=False)
class SeparableMap(BlockMap):
    """All of `basis @ block @ basis.T`, row by row. The rows of `basis` are orthonormal."""

    basis: Array  # (k, block)

    def sense(self, blocks: Array) -> Array:
        k = len(self.basis)
        across = (blocks.reshape(-1, self.block) @ self.basis.T).reshape(-1, self.block, k)
        return (self.basis @ across).reshape(-1, k * k)

    def invert(self, measurements: Array) -> Array:
        k = len(self.basis)
        down = self.basis.T @ measurements.reshape(-1, k, k)
        return (down.reshape(-1, k) @ self.basis).reshape(-1, self.block, self.block)


@dataclass(frozen=True, eq=False)
class OrderedMap(SeparableMap):
    """Chosen entries of that product. `basis` has only the rows that one of them uses."""

    entries: Array  # (count,): each measurement's place in the k x k product
    owners: Array  # (k * k,): the measurement at each place
    measured: Array  # (k * k,): 1 where there is one, else 0

    def sense(self, blocks: Array) -> Array:
        return super().sense(blocks)[:, self.entries]

    def invert(self, measurements: Array) -> Array:
        return super().invert(measurements[:, self.owners] * self.measured)


@dataclass(frozen=True, eq=False)
class DenseMap(BlockMap):
    """Any matrix. All three arrays are (count, block * block)."""

    matrix: Array
    inverse: Array
    estimator: Array

    def sense(self, blocks: Array) -> Array:
        return blocks.reshape(-1, self.block**2) @ self.matrix.T

    def invert(self, measurements: Array) -> Array:
        return (measurements @ self.inverse).reshape(-1, self.block, self.block)

    def estimate(self, measurements: Array) -> Array:
        return (measurements @ self.estimator).reshape(-1, self.block, self.block)
