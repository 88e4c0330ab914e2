"""Sixteen pixels at a time, for numba.

Numba unrolls so short a loop and leaves it scalar, which makes motion ten times slower. These are
written in LLVM's portable vector types, so they suit x86 and Arm alike. Nothing checks bounds.
"""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

LANES = 16
intrinsic: Any = extending.intrinsic  # its own types do not drop the first parameter
_INT = ir.IntType(32)
_WIDE = ir.VectorType(_INT, LANES)


def _pointer(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> tuple[Any, Any]:
    vector = ir.VectorType(ir.IntType(kind.dtype.bitwidth), LANES)
    start = builder.gep(context.make_array(kind)(context, builder, array).data, [offset])
    return builder.bitcast(start, vector.as_pointer()), vector


def _load(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    values = builder.load(_pointer(context, builder, kind, array, offset)[0], align=1)
    return (builder.sext if kind.dtype.signed else builder.zext)(values, _WIDE)


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}i32")
    return builder.call(function, arguments)


def _in_every_lane(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_WIDE(None), builder.trunc(value, _INT), _INT(0))
    return builder.shuffle_vector(first, first, _WIDE(None))


@intrinsic
def distance(_typing: Any, first: Any, first_at: Any, second: Any, second_at: Any) -> Any:
    """The sum of absolute differences between two runs of bytes, at offsets into their arrays."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        a, b = (
            _load(context, builder, first, *values[:2]),
            _load(context, builder, second, *values[2:]),
        )
        sizes = _call(builder, "abs", _WIDE, builder.sub(a, b), ir.IntType(1)(0))
        return _call(builder, "vector.reduce.add", _INT, sizes)

    return types.int32(first, types.intp, second, types.intp), generate


@intrinsic
def blend(
    _typing: Any, target: Any, target_at: Any, source: Any, source_at: Any, stride: Any, taps: Any
) -> Any:
    """Sums four runs of `source`, `stride` apart, by a tuple of taps that add up to 64.

    A target of bytes ends a second such pass: it is divided by 64 * 64, rounded and saturated.
    """

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        total, offset = _WIDE(None), values[3]
        for tap in cgutils.unpack_tuple(builder, values[5]):
            run = _load(context, builder, source, values[2], offset)
            total = builder.add(total, builder.mul(run, _in_every_lane(builder, tap)))
            offset = builder.add(offset, values[4])
        if target.dtype == types.uint8:
            total = builder.ashr(builder.add(total, _WIDE([2048] * LANES)), _WIDE([12] * LANES))
            total = _call(builder, "smax", _WIDE, total, _WIDE(None))
            total = _call(builder, "smin", _WIDE, total, _WIDE([255] * LANES))
        pointer, vector = _pointer(context, builder, target, *values[:2])
        builder.store(builder.trunc(total, vector), pointer, align=1)

    return types.void(target, types.intp, source, types.intp, types.intp, taps), generate
