"""Moves pictures on the CPU, by the same cubic interpolation as torch's and the codec's."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from cloud.csvideonet.shapes import CUE_CELL
from protocol.lanes import Lanes, cast, inlined, kernel, load, store

Floats = NDArray[np.float32]
Taps = tuple[np.float32, np.float32, np.float32, np.float32]

_BORDER = 3  # beyond it, all four taps lie on the repeated edge
_SCRATCH_WIDTH = 24  # a cell and its taps, in whole vectors


@inlined
def _taps(share: np.float32) -> Taps:
    """Weights of the four pixels around a point that is `share` past the second."""
    one, rest = np.float32(1), np.float32(1) - share
    outer = np.float32(-0.75) * share * rest
    second = (np.float32(1.25) * share - np.float32(2.25)) * share * share + one
    return outer * rest, second, one - second - outer, outer * share


@inlined
def _first_tap(pixel: int, shift: np.float32, length: int) -> np.int32:
    """Its place in a picture with a border."""
    place = np.int32(np.int32(np.floor(shift)) + pixel + _BORDER - 1)
    return min(max(place, np.int32(0)), np.int32(length + _BORDER - 1))


@inlined
def _blend(source: Floats, at: int, gap: int, taps: Taps) -> Lanes:
    """Eight neighbouring pixels, each from four that lie `gap` apart."""
    near = load(source, at + gap, 8) * taps[1] + load(source, at + 2 * gap, 8) * taps[2]
    return near + load(source, at, 8) * taps[0] + load(source, at + 3 * gap, 8) * taps[3]


@kernel
def move_blocks(
    plane: NDArray[np.generic], corners: NDArray[np.int64], flows: Floats, blocks: Floats
) -> None:
    """Fills `blocks`, which lie at `corners` (top, left), with the plane as their cells move it.

    `flows` is (blocks, rows, columns, 2): x and y in pixels from each cell to where it was.
    Cells are 8 or 16 pixels a side, and `plane` and `blocks` are contiguous.
    """
    (height, width), side, cells = plane.shape, blocks.shape[1], flows.shape[1]
    cell, stride = side // cells, _SCRATCH_WIDTH
    patch = np.empty((cell + 3) * stride, np.float32)
    for number in range(len(flows) * cells * cells):
        index, row, column = number // cells**2, number // cells % cells, number % cells
        dx, dy = flows[index, row, column, 0], flows[index, row, column, 1]
        top = corners[index, 0] + row * cell + int(np.floor(dy)) - 1
        left = corners[index, 1] + column * cell + int(np.floor(dx)) - 1
        for y in range(cell + 3):
            line = min(max(top + y, 0), height - 1)
            if 0 <= left <= width - stride:
                pixels = load(plane, line * width + left, _SCRATCH_WIDTH)
                store(patch, y * stride, cast(pixels, np.float32))
            else:
                for x in range(stride):
                    patch[y * stride + x] = plane[line, min(max(left + x, 0), width - 1)]
        across, down = _taps(dx - np.floor(dx)), _taps(dy - np.floor(dy))
        to = (index * side + row * cell) * side + column * cell
        for x in range(0, cell, 8):
            for y in range(cell + 3):
                store(patch, y * stride + x, _blend(patch, y * stride + x, 1, across))
            for y in range(cell):
                store(blocks, to + y * side + x, _blend(patch, y * stride + x, stride, down))


@inlined
def _pad(picture: Floats, padded: Floats) -> None:
    height, width = picture.shape
    for y in range(len(padded)):
        line, target = picture[min(max(y - _BORDER, 0), height - 1)], padded[y]
        for x in range(width):
            target[_BORDER + x] = line[x]
        for x in range(_BORDER):
            target[x], target[_BORDER + width + x] = line[0], line[width - 1]


@inlined
def _between(pixel: int, cells: int) -> tuple[int, int, np.float32]:
    """The two cells whose centres a pixel lies between, and how far towards the second."""
    place = min(max((pixel + 0.5) / CUE_CELL - 0.5, 0), cells - 1)
    return int(place), min(int(place) + 1, cells - 1), np.float32(place - int(place))


@kernel
def _sample(picture: Floats, flow: Floats, target: Floats) -> None:
    """Each row takes several short loops, as the compiler vectorises only those."""
    (height, width), (_, rows, cells) = target.shape, flow.shape
    padded = np.empty((height + 2 * _BORDER, width + 2 * _BORDER), np.float32)
    _pad(picture, padded)
    widened = np.empty((2, rows, width), np.float32)
    for x in range(width):
        first, second, share = _between(x, cells)
        for axis in range(2):
            for row in range(rows):
                left = flow[axis, row, first]
                widened[axis, row, x] = left + share * (flow[axis, row, second] - left)
    stride = np.int32(padded.shape[1])
    starts, columns = np.empty(width, np.int32), np.empty(4 * width, np.float32)
    a, b = np.empty(width, np.float32), np.empty(width, np.float32)
    c, d = np.empty(width, np.float32), np.empty(width, np.float32)
    dx, dy = np.empty(width, np.float32), np.empty(width, np.float32)
    for y in range(height):
        (first, second, share), line = _between(y, rows), target[y]
        for x in range(0, width, 8):
            for axis in range(2):
                upper = load(widened, (axis * rows + first) * width + x, 8)
                lower = load(widened, (axis * rows + second) * width + x, 8)
                store(dy if axis else dx, x, upper + (lower - upper) * share)
        for x in range(width):
            starts[x] = _first_tap(y, dy[x], height) * stride + _first_tap(x, dx[x], width)
        for x in range(width):
            a[x], b[x], c[x], d[x] = _taps(dy[x] - np.floor(dy[x]))
        for x in range(width):
            at = starts[x]
            near = load(padded, at + stride, 4) * b[x] + load(padded, at + 2 * stride, 4) * c[x]
            far = load(padded, at, 4) * a[x] + load(padded, at + 3 * stride, 4) * d[x]
            store(columns, 4 * x, near + far)
        for x in range(width):
            e, f, g, h = _taps(dx[x] - np.floor(dx[x]))
            near_two = f * columns[4 * x + 1] + g * columns[4 * x + 2]
            line[x] = near_two + e * columns[4 * x] + h * columns[4 * x + 3]


def warp(pictures: Floats, flows: Floats) -> Floats:
    """What `network.warp` does in torch, given a flow for each cue cell."""
    if pictures.shape[2:] != tuple(CUE_CELL * side for side in flows.shape[2:]):
        raise ValueError(f"a flow of {flows.shape} for pictures of {pictures.shape}")
    warped = np.empty(pictures.shape, np.float32)
    for picture, flow, target in zip(pictures, flows, warped, strict=True):
        _sample(np.ascontiguousarray(picture[0]), np.ascontiguousarray(flow), target[0])
    return warped
