"""A tile of float32 values that numba code can keep in SIMD registers across a loop.

numba's own vectoriser stores and reloads a running sum for every row added to it, which costs
more than the arithmetic. A tile is a plain LLVM vector, so it compiles to AVX or NEON alike.
Nothing checks bounds: a tile's columns must all lie inside its row.

numba's cache does not notice edits here: touch `cpu_kernel.py` after one.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model
from numpy.typing import NDArray

# Eight AVX or sixteen NEON registers: enough sums in flight to hide a multiply-add's latency.
TILE = 64

_CACHE_LINE_BYTES = 64
_VECTOR = ir.VectorType(ir.FloatType(), TILE)
_BITS = ir.VectorType(ir.IntType(32), TILE)
_MATRIX = types.Array(types.float32, 2, "C")


class _TileType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Tile")


@register_model(_TileType)
class _TileModel(models.PrimitiveModel):
    def __init__(self, manager: Any, tile_type: _TileType) -> None:
        super().__init__(manager, tile_type, _VECTOR)


_TILE = _TileType()

# Callers do not pass the first parameter, which numba's own annotations fail to say.
_intrinsic: Any = intrinsic


def tiled(matrix: NDArray[np.float32]) -> NDArray[np.float32]:
    """A copy with zeros to fill each row's last tile, and tiles aligned to cache lines."""
    rows, columns = matrix.shape
    width = columns + -columns % TILE
    room = np.zeros(rows * width + TILE, np.float32)
    skip = -room.ctypes.data % _CACHE_LINE_BYTES // room.itemsize
    copy = room[skip : skip + rows * width].reshape(rows, width)
    copy[:, :columns] = matrix
    return copy


def _address(context: Any, builder: Any, matrix: Any, row: Any, column: Any) -> Any:
    array = context.make_array(_MATRIX)(context, builder, matrix)
    first = cgutils.get_item_pointer(context, builder, _MATRIX, array, [row, column])
    return builder.bitcast(first, _VECTOR.as_pointer())


def _broadcast(builder: Any, value: Any) -> Any:
    blank = ir.VectorType(value.type, TILE)(ir.Undefined)
    seeded = builder.insert_element(blank, value, ir.IntType(32)(0))
    return builder.shuffle_vector(seeded, blank, _BITS(None))


def _magnitudes(builder: Any, tile: Any) -> Any:
    """Magnitudes as integers, which order as the floats do and need no care for NaN."""
    return builder.and_(builder.bitcast(tile, _BITS), _BITS([0x7FFFFFFF] * TILE))


@_intrinsic
def load(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """matrix[row, column : column + TILE]"""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, *arguments), align=4)

    return _TILE(_MATRIX, types.intp, types.intp), emit


@_intrinsic
def store(typing: Any, matrix: Any, row: Any, column: Any, tile: Any) -> Any:
    """matrix[row, column : column + TILE] = tile"""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[3], _address(context, builder, *arguments[:3]), align=4)
        return context.get_dummy_value()

    return types.none(_MATRIX, types.intp, types.intp, _TILE), emit


@_intrinsic
def scaled(typing: Any, weight: Any, tile: Any) -> Any:
    """weight * tile"""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fmul(_broadcast(builder, arguments[0]), arguments[1], flags=["contract"])

    return _TILE(types.float32, _TILE), emit


@_intrinsic
def minus(typing: Any, left: Any, right: Any) -> Any:
    """left - right, fused with the multiplication if `right` comes from `scaled`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fsub(*arguments, flags=["contract"])

    return _TILE(_TILE, _TILE), emit


@_intrinsic
def peak(typing: Any, tile: Any) -> Any:
    """The bits of the largest magnitude, as an int32."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        reduce = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(ir.IntType(32), [_BITS]),
            f"llvm.vector.reduce.smax.v{TILE}i32",
        )
        return builder.call(reduce, [_magnitudes(builder, arguments[0])])

    return types.int32(_TILE), emit


@_intrinsic
def position(typing: Any, tile: Any, peak_bits: Any) -> Any:
    """Where in the tile its `peak` first occurs."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wanted = _broadcast(builder, arguments[1])
        matches = builder.icmp_signed("==", _magnitudes(builder, arguments[0]), wanted)
        return builder.cttz(builder.bitcast(matches, ir.IntType(TILE)), cgutils.false_bit)

    return types.int64(_TILE, types.int32), emit
