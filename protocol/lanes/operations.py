"""What kernels can do with vectors. Offsets count elements of an array's memory."""

from __future__ import annotations

import operator
from typing import Any

from llvmlite import ir
from numba import types

from protocol.lanes.compiling import Argument, Code, Vector, operation

_NO = ir.IntType(1)(0)


def _of(dtype: Any, *sizes: Any) -> Vector | None:
    """Sizes must be constants, and are multiplied."""
    count = 1
    for size in sizes:
        if not isinstance(size, types.IntegerLiteral):
            return None
        count *= size.literal_value
    return Vector(dtype, count)


def _alike(first: Any, second: Any) -> Vector | None:
    fits = second == first or isinstance(second, types.Number)
    return first if isinstance(first, Vector) and fits else None


@operation(lambda array, at, count: _of(array.dtype, count))
def load(code: Code, array: Argument, at: Argument, count: Argument) -> Any:
    return code.builder.load(code.pointer(array, code.index(at), code.result), align=1)


@operation(lambda array, at, stride, rows, count: _of(array.dtype, rows, count))
def load_rows(
    code: Code, array: Argument, at: Argument, stride: Argument, rows: Argument, count: Argument
) -> Any:
    """A rectangle as one vector. `rows` is a power of two."""
    builder, row = code.builder, Vector(array.kind.dtype, count.kind.literal_value)
    parts, offset = [], code.index(at)
    for _ in range(rows.kind.literal_value):
        parts.append(builder.load(code.pointer(array, offset, row), align=1))
        offset = builder.add(offset, code.index(stride))
    while len(parts) > 1:
        pairs = zip(parts[::2], parts[1::2], strict=True)
        parts = [code.shuffled(a, b, range(2 * a.type.count)) for a, b in pairs]
    return parts[0]


@operation(lambda array, at: types.none)
def prefetch(code: Code, array: Argument, at: Argument) -> None:
    """Any offset is harmless."""
    pointer = code.pointer(array, code.index(at), Vector(types.uint8, 1))
    reading, to_second_level, data = (ir.IntType(32)(flag) for flag in (0, 2, 1))
    code.call("prefetch", ir.VoidType(), pointer, reading, to_second_level, data)


def _converted(code: Code, lanes: Argument, kind: Vector) -> Any:
    builder, value, dtype = code.builder, lanes.value, kind.dtype
    if lanes.kind == kind:
        return value
    if kind.is_float:
        return builder.sitofp(_converted(code, lanes, Vector(types.int32, kind.count)), kind.llvm)
    if lanes.kind.is_float:
        whole = Vector(types.int32, kind.count)
        rounded = builder.fptosi(code.call("rint", value.type, value), whole.llvm)
        return _converted(code, Argument(whole, rounded), kind)
    if dtype.bitwidth > lanes.kind.dtype.bitwidth:
        return (builder.sext if lanes.kind.dtype.signed else builder.zext)(value, kind.llvm)
    for name, limit in (("smax", dtype.minval), ("smin", dtype.maxval)):
        value = code.call(name, value.type, value, value.type([limit] * kind.count))
    return builder.trunc(value, kind.llvm)


@operation(lambda lanes, dtype: Vector(dtype.instance_type, lanes.count))
def cast(code: Code, lanes: Argument, dtype: Argument) -> Any:
    """Rounds and saturates where it must."""
    return _converted(code, lanes, code.result)


@operation(lambda array, at, lanes: types.none)
def store(code: Code, array: Argument, at: Argument, lanes: Argument) -> None:
    """Casts to the array's type."""
    kind = Vector(array.kind.dtype, lanes.kind.count)
    value = _converted(code, lanes, kind)
    code.builder.store(value, code.pointer(array, code.index(at), kind), align=1)


@operation(lambda number, count: _of(number, count))
def filled(code: Code, number: Argument, count: Argument) -> Any:
    return code.spread(number, code.result)


@operation(
    lambda lanes, dtype: Vector(
        dtype.instance_type, lanes.count * lanes.dtype.bitwidth // dtype.instance_type.bitwidth
    )
)
def viewed(code: Code, lanes: Argument, dtype: Argument) -> Any:
    return code.builder.bitcast(lanes.value, code.result.llvm)


@operation(lambda lanes: lanes)
def backwards(code: Code, lanes: Argument) -> Any:
    return code.shuffled(lanes.value, lanes.value, range(lanes.kind.count)[::-1])


def _parts_of(lanes: Vector, count: Any) -> Any:
    part = _of(lanes.dtype, count)
    return part and types.UniTuple(part, lanes.count // part.count)


@operation(_parts_of)
def parts(code: Code, lanes: Argument, count: Argument) -> Any:
    """A tuple of vectors of `count` lanes each."""
    size, value = count.kind.literal_value, lanes.value
    starts = range(0, lanes.kind.count, size)
    pieces = [code.shuffled(value, value, range(start, start + size)) for start in starts]
    return code.context.make_tuple(code.builder, code.result, pieces)


@operation(lambda first, second: Vector(first.dtype, 2 * first.count))
def interleaved(code: Code, first: Argument, second: Argument) -> Any:
    count = first.kind.count
    lanes = [lane // 2 + lane % 2 * count for lane in range(2 * count)]
    return code.shuffled(first.value, second.value, lanes)


@operation(lambda first, second: Vector(types.int32, first.count // 2))
def pair_products(code: Code, first: Argument, second: Argument) -> Any:
    """Multiplies int16 lanes into int32, and adds each pair of neighbours."""
    wide = Vector(types.int32, first.kind.count)
    factors = (Argument(first.kind, code.spread(given, first.kind)) for given in (first, second))
    products = code.builder.mul(*(_converted(code, factor, wide) for factor in factors))
    halves = (code.shuffled(products, products, range(n, wide.count, 2)) for n in (0, 1))
    return code.builder.add(*halves)


@operation(lambda lanes: lanes.dtype)
def total(code: Code, lanes: Argument) -> Any:
    lane = lanes.kind.llvm.element
    if not lanes.kind.is_float:
        return code.call("vector.reduce.add", lane, lanes.value)
    value = lanes.value
    while (count := value.type.count) > 1:
        halves = (range(count // 2), range(count // 2, count))
        value = code.builder.fadd(*(code.shuffled(value, value, half) for half in halves))
    return code.builder.extract_element(value, ir.IntType(32)(0))


@operation(lambda lanes: lanes.dtype)
def highest(code: Code, lanes: Argument) -> Any:
    """Of signed integers."""
    return code.call("vector.reduce.smax", lanes.kind.llvm.element, lanes.value)


@operation(lambda counter: types.intp)
def opaque(code: Code, counter: Argument) -> Any:
    """The same number, hidden from LLVM, which then leaves a short loop over it as it is."""
    value = code.index(counter)
    kind = ir.FunctionType(value.type, [value.type])
    return code.builder.asm(kind, "", "=r,0", [value], side_effect=False)


@operation(lambda lanes, limit: types.int64)
def above(code: Code, lanes: Argument, limit: Argument) -> Any:
    """A bit for each of at most 32 lanes, the first one lowest."""
    compare = code.builder.fcmp_ordered if lanes.kind.is_float else code.builder.icmp_signed
    flags = compare(">", lanes.value, code.spread(limit, lanes.kind))
    bits = code.builder.bitcast(flags, ir.IntType(lanes.kind.count))
    return code.builder.zext(bits, ir.IntType(64))


@operation(lambda bits: types.int64)
def lowest_bit(code: Code, bits: Argument) -> Any:
    return code.call("cttz", bits.value.type, bits.value, _NO)


def _extreme(code: Code, name: str, lanes: Argument, other: Argument) -> Any:
    """Of integers."""
    name = ("s" if lanes.kind.dtype.signed else "u") + name
    return code.call(name, code.result.llvm, lanes.value, code.spread(other, lanes.kind))


@operation(_alike)
def smaller(code: Code, lanes: Argument, other: Argument) -> Any:
    return _extreme(code, "min", lanes, other)


@operation(_alike)
def larger(code: Code, lanes: Argument, other: Argument) -> Any:
    return _extreme(code, "max", lanes, other)


@operation(lambda lanes: lanes if isinstance(lanes, Vector) else None, abs)
def _size(code: Code, lanes: Argument) -> Any:
    name, *flags = ("fabs",) if lanes.kind.is_float else ("abs", _NO)
    return code.call(name, code.result.llvm, lanes.value, *flags)


def _define_arithmetic(name: str, signed: str, unsigned: str, floating: str = "") -> None:
    @operation(_alike, getattr(operator, f"__{name}__"), getattr(operator, f"__i{name}__"))
    def emit(code: Code, first: Argument, second: Argument) -> Any:
        kind = first.kind
        instruction = floating if kind.is_float else signed if kind.dtype.signed else unsigned
        flags = ["contract"] if kind.is_float else []  # lets a product and a sum fuse
        write = getattr(code.builder, instruction)
        return write(first.value, code.spread(second, kind), flags=flags)


_define_arithmetic("add", "add", "add", "fadd")
_define_arithmetic("sub", "sub", "sub", "fsub")
_define_arithmetic("mul", "mul", "mul", "fmul")
_define_arithmetic("truediv", "", "", "fdiv")
_define_arithmetic("rshift", "ashr", "lshr")
_define_arithmetic("and", "and_", "and_")
