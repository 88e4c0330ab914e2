"""Chooses the range of input shapes that a TensorRT engine is built for.

A narrow range gives the fastest engine and the least memory, but every build takes minutes. So
picture sizes are exact until there are too many of them, and batch sizes come in wide buckets.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from trt_engines.onnx_files import Signature

Shapes = tuple[tuple[int, ...], ...]  # One shape for each input.

EXACT_SIZES = 3
# The first bucket holds as many pictures as fit in about two 1080p frames.
_BUCKET_PIXELS = 2**22
_FIRST_BUCKET_LIMIT = 512


@dataclass(frozen=True)
class Profile:
    smallest: Shapes
    typical: Shapes
    largest: Shapes

    def covers(self, shapes: Shapes) -> bool:
        return all(
            low <= size <= high
            for bounds in zip(self.smallest, shapes, self.largest, strict=True)
            for low, size, high in zip(*bounds, strict=True)
        )


class ProfileChooser:
    def __init__(self, signature: Signature) -> None:
        self._dynamic_batch = [sizes[:1] == (None,) for sizes in signature.inputs.values()]
        # Kept apart by bucket, so that hundreds of tiles never share a range with whole frames.
        self._chosen: defaultdict[int, list[Profile]] = defaultdict(list)

    def choose(self, shapes: Shapes) -> Profile:
        """A profile that covers `shapes`: an earlier one wherever possible."""
        for profiles in self._chosen.values():
            for profile in reversed(profiles):
                if profile.covers(shapes):
                    return profile

        batch = shapes[0][0] if self._dynamic_batch[0] else 1
        limit = _batch_limit(batch, max(math.prod(shape[2:]) for shape in shapes))

        def with_batch(size: int) -> Shapes:
            return tuple(
                (size, *shape[1:]) if dynamic and shape[0] == batch else shape
                for shape, dynamic in zip(shapes, self._dynamic_batch, strict=True)
            )

        profile = Profile(with_batch(1), with_batch(max(1, limit // 4)), with_batch(limit))
        bucket = self._chosen[limit]
        if len(bucket) >= EXACT_SIZES:
            profile = _spanning([*bucket, profile])
        bucket.append(profile)
        return profile


def _batch_limit(batch: int, pixels: int) -> int:
    """A power of two; 1 for a single picture, as many networks never see more."""
    if batch == 1:
        return 1
    limit = 2
    while limit < batch or (2 * limit * pixels <= _BUCKET_PIXELS and limit < _FIRST_BUCKET_LIMIT):
        limit *= 2
    return limit


def _spanning(profiles: Sequence[Profile]) -> Profile:
    """Made of sizes that were seen, because only the network knows what they must divide by."""
    smallest = zip(*(profile.smallest for profile in profiles), strict=True)
    typical = zip(*(profile.typical for profile in profiles), strict=True)
    largest = zip(*(profile.largest for profile in profiles), strict=True)
    return Profile(
        tuple(tuple(map(min, *shapes)) for shapes in smallest),
        tuple(tuple(map(max, *shapes)) for shapes in typical),
        tuple(tuple(map(max, *shapes)) for shapes in largest),
    )
