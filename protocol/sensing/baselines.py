"""The operators that the two papers compare with. Their randomness is SHAKE-256 of a seed."""

from __future__ import annotations

import hashlib

import numpy as np
from numpy.typing import NDArray

from protocol.sensing.operators import Learned, Operator

MAX_SEED_BYTES = 64
ONES_A_PIXEL = 4


def _random(seed: bytes, count: int, dtype: str = "u1") -> NDArray[np.integer]:
    return np.frombuffer(hashlib.shake_256(seed).digest(count * np.dtype(dtype).itemsize), dtype)


def _signs(seed: bytes, count: int, block: int) -> NDArray[np.float64]:
    """Rows of unit length."""
    bits = np.unpackbits(_random(seed, count * block**2 // 8).astype(np.uint8))
    return (2.0 * bits.reshape(count, block**2) - 1) / block


def _normal(seed: bytes, count: int, size: int) -> NDArray[np.float64]:
    """Sums of twelve uniform numbers, which unlike a logarithm are the same on every machine."""
    sums = _random(seed, 12 * count * size).reshape(count, size, 12).sum(2, dtype=np.int64)
    return np.asarray(sums / 256 - 12 * 127.5 / 256)


def _unit_rows(matrix: NDArray[np.float64]) -> NDArray[np.float32]:
    return np.asarray(matrix / np.linalg.norm(matrix, axis=1, keepdims=True), np.float32)


class Seeded(Operator):
    def _is_sound(self) -> bool:
        return len(self.parameters) <= MAX_SEED_BYTES


class Bernoulli(Seeded):
    """Random signs, as in the CSVideoNet paper."""

    name, tag = "bernoulli", 3

    def matrix(self, count: int) -> NDArray[np.float32]:
        return _signs(self.parameters, count, self.block).astype(np.float32)


class Gaussian(Seeded):
    name, tag = "gaussian", 4

    def matrix(self, count: int) -> NDArray[np.float32]:
        return _unit_rows(_normal(self.parameters, count, self.block**2))


class RandomConvolution(Seeded):
    """Romberg's: a circular filter with a flat spectrum and random phases, at random places."""

    name, tag = "random-convolution", 5

    def matrix(self, count: int) -> NDArray[np.float32]:
        block = self.block
        phases = np.angle(np.fft.fft2(_normal(self.parameters, block, block)))
        pulse = np.fft.ifft2(np.exp(1j * phases)).real
        places = np.argsort(_random(self.parameters + b"places", block**2, "<u4"), kind="stable")
        rows = [np.roll(pulse, divmod(place, block), (0, 1)) for place in places[:count].tolist()]
        return np.array(rows, np.float32).reshape(count, -1)


class Sparse(Seeded):
    """Gilbert and Indyk's (CS-SM): each pixel is added into a few random measurements."""

    name, tag = "sparse", 6

    def matrix(self, count: int) -> NDArray[np.float32]:
        pixels = self.block**2
        shuffles = _random(self.parameters, ONES_A_PIXEL * pixels, "<u4").reshape(-1, pixels)
        matrix = np.zeros((count, pixels))
        # Pixels are dealt out in turn, so that no measurement stays empty.
        for order in np.argsort(shuffles, axis=1, kind="stable"):
            matrix[np.arange(pixels) % count, order] = 1
        return _unit_rows(matrix)


class Adagio(Operator):
    """Blasiok and Tsourakakis's: half principal components, half random signs on what they leave.

    Its parameters are those of a learned operator, which supplies the components.
    """

    name, tag = "adagio", 7

    def _is_sound(self) -> bool:
        return Learned(self.block, self.parameters)._is_sound()

    def matrix(self, count: int) -> NDArray[np.float32]:
        components = Learned(self.block, self.parameters).matrix(count - count // 2)
        signs = _signs(self.parameters, count // 2, self.block)
        return _unit_rows(np.vstack([components, signs - signs @ components.T @ components]))
