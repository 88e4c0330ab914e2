"""Vectors of float32 that numba code can keep in SIMD registers across a loop.

numba's own vectoriser stores and reloads a running sum for every row added to it, which costs
more than the arithmetic. These are plain LLVM vectors, so they compile to AVX or NEON alike.
They are read from flat arrays, and nothing checks bounds.

numba's cache does not notice edits here: touch `cpu_kernel.py` after one.
"""

from __future__ import annotations

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

# Eight AVX or sixteen NEON registers: enough sums in flight to hide a multiply-add's latency.
TILE = 64
# Longer formulas take a tile in strips, or they would run out of registers.
STRIP = 16

_CACHE_LINE_BYTES = 64
_FLAT = types.Array(types.float32, 1, "C")
_INT = ir.IntType(32)
_KEYS = ir.VectorType(_INT, STRIP)


class _Vector(types.Type):
    def __init__(self, width: int) -> None:
        super().__init__(name=f"float32x{width}")
        self.llvm = ir.VectorType(ir.FloatType(), width)


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


_TILE, _STRIP = _Vector(TILE), _Vector(STRIP)

# Callers do not pass the first parameter, which numba's own annotations fail to say.
_intrinsic: Any = intrinsic


def tiled(matrix: NDArray[np.float32], padding: float = 0) -> NDArray[np.float32]:
    """A copy with `padding` to fill each row's last tile, and tiles aligned to cache lines."""
    rows, columns = matrix.shape
    width = columns + -columns % TILE
    room = np.full(rows * width + TILE, padding, np.float32)
    skip = -room.ctypes.data % _CACHE_LINE_BYTES // room.itemsize
    copy = room[skip : skip + rows * width].reshape(rows, width)
    copy[:, :columns] = matrix
    return copy


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    first = builder.gep(context.make_array(_FLAT)(context, builder, array).data, [offset])
    return builder.bitcast(first, context.get_value_type(kind).as_pointer())


def _broadcast(builder: Any, value: Any, width: int) -> Any:
    blank = ir.VectorType(value.type, width)(ir.Undefined)
    seeded = builder.insert_element(blank, value, _INT(0))
    return builder.shuffle_vector(seeded, blank, ir.VectorType(_INT, width)(None))


def _define_arithmetic(operation: Any, instruction: str) -> None:
    """For two vectors, or a float32 and a vector. A product may fuse with a sum."""

    @type_callable(operation)
    def result_type(context: Any) -> Any:
        return lambda a, b: b if isinstance(b, _Vector) and a in (b, types.float32) else None

    @lower_builtin(operation, _Vector, _Vector)
    @lower_builtin(operation, types.float32, _Vector)
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right = arguments
        left = left if left.type == right.type else _broadcast(builder, left, right.type.count)
        return getattr(builder, instruction)(left, right, flags=["contract"])


_define_arithmetic(operator.add, "fadd")
_define_arithmetic(operator.sub, "fsub")
_define_arithmetic(operator.mul, "fmul")
_define_arithmetic(operator.truediv, "fdiv")


def _loader(kind: Any) -> Any:
    @_intrinsic
    def load(typing: Any, array: Any, offset: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.load(_address(context, builder, kind, *arguments), align=4)

        return kind(_FLAT, types.intp), emit

    return load


value_at, strip_at, tile_at = map(_loader, (types.float32, _STRIP, _TILE))  # (array, offset)


@_intrinsic
def zeros(typing: Any) -> Any:
    return _STRIP(), lambda *_: _STRIP.llvm(None)


@_intrinsic
def store(typing: Any, array: Any, offset: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, vector, *arguments[:2]), align=4)
        return context.get_dummy_value()

    return types.none(_FLAT, types.intp, vector), emit


@_intrinsic
def strips(typing: Any, tile: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = (list(range(start, start + STRIP)) for start in range(0, TILE, STRIP))
        parts = [builder.shuffle_vector(*arguments * 2, _KEYS(each)) for each in lanes]
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(_STRIP, TILE // STRIP)(_TILE), emit


@_intrinsic
def opaque(typing: Any, counter: Any) -> Any:
    """The same value, hidden from LLVM, which then leaves a short loop over it as it is."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = arguments[0].type
        return builder.asm(ir.FunctionType(word, [word]), "", "=r,0", arguments, side_effect=False)

    return types.intp(types.intp), emit


# The search for the largest magnitude of a row. A key is a magnitude whose lowest bits give way
# to a tag: its strip's number, counted down so that a tie goes to the first. Keys are compared as
# integers, which order as the floats do and need no care for NaN. A search starts from zeros.


def search_tags(width: int) -> tuple[NDArray[np.float32], int]:
    """The tag of each column, as bits, and the mask that covers them."""
    mask = 2 ** (width // STRIP - 1).bit_length() - 1
    return (mask - np.arange(width) // STRIP).astype(np.int32).view(np.float32), mask


@_intrinsic
def best_keys(typing: Any, keys: Any, strip: Any, tags: Any, tag_mask: Any) -> Any:
    """Lane by lane, the larger of `keys` and those of `strip`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        old, values, tags = (builder.bitcast(each, _KEYS) for each in arguments[:3])
        kept = _broadcast(builder, builder.xor(arguments[3], _INT(0x7FFFFFFF)), STRIP)
        new = builder.or_(builder.and_(values, kept), tags)
        larger = builder.select(builder.icmp_signed(">", new, old), new, old)
        return builder.bitcast(larger, _STRIP.llvm)

    return _STRIP(_STRIP, _STRIP, _STRIP, types.int32), emit


@_intrinsic
def best_column(typing: Any, keys: Any, tag_mask: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        keys, mask = builder.bitcast(arguments[0], _KEYS), arguments[1]
        reduce = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(_INT, [_KEYS]), f"llvm.vector.reduce.smax.v{STRIP}i32"
        )
        best = builder.call(reduce, [keys])
        matches = builder.icmp_signed("==", keys, _broadcast(builder, best, STRIP))
        lane = builder.cttz(builder.bitcast(matches, ir.IntType(STRIP)), cgutils.true_bit)
        first = builder.mul(builder.and_(builder.not_(best), mask), _INT(STRIP))
        return builder.add(first, builder.zext(lane, _INT))

    return types.uint32(_STRIP, types.int32), emit
