"""How kernels are compiled, and how numba learns of vectors and their operations."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, TypeVar, cast

from llvmlite import ir
from numba import extending, njit, types
from numba.core import cgutils

Lanes: TypeAlias = Any  # a vector; it exists inside kernels only
Number: TypeAlias = Any  # in a kernel, where Python's numbers and NumPy's are one
Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"fastmath": True, "error_model": "numpy", "no_cfunc_wrapper": True}
# Counting references to arrays would cost more than most of these functions do.
_INNER: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True}


@cache
def _digest_of_sources(folder: Path) -> bytes:
    sources = (path.read_bytes() for path in sorted(folder.glob("*.py")))
    return hashlib.sha256(b"".join(sources)).digest()


def kernel(function: Function, **options: Any) -> Function:
    """Compiles a function that Python calls. Its helpers lie beside it, or in this package.

    numba's cache watches only the function's own file, so after an upgrade old kernels could meet
    new ones, and write streams that nothing reads. Here it watches the helpers too.
    """
    compiled: Any = njit(cache=True, nogil=True, **_OPTIONS | options)(function)
    folders = (Path(function.__code__.co_filename).parent, Path(__file__).parent)
    compiled._cache._cache_file._source_stamp = tuple(map(_digest_of_sources, folders))
    return cast(Function, compiled)


def subroutine(function: Function) -> Function:
    """Compiles a function that only kernels call. It can neither make arrays nor return them."""
    return cast(Function, njit(**_INNER, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """A subroutine that is always inlined, as one that takes or returns vectors must be."""
    return cast(Function, njit(forceinline=True, **_INNER, **_OPTIONS)(function))


class Vector(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"{dtype}x{count}")  # type: ignore[no-untyped-call]

    @property
    def is_float(self) -> bool:
        return bool(self.dtype == types.float32)

    @property
    def llvm(self) -> Any:
        lane = ir.FloatType() if self.is_float else ir.IntType(self.dtype.bitwidth)
        return ir.VectorType(lane, self.count)


_extending: Any = extending
_extending.register_model(Vector)(
    lambda manager, kind: _extending.models.PrimitiveModel(manager, kind, kind.llvm)
)


class Argument(NamedTuple):
    kind: Any
    value: Any


@dataclass(frozen=True)
class Code:
    """Where an operation writes its instructions, and the type of its result."""

    context: Any
    builder: Any
    result: Any

    def call(self, name: str, result: Any, first: Any, *others: Any) -> Any:
        """One of LLVM's own functions."""
        signature = ir.FunctionType(result, [value.type for value in (first, *others)])
        declare: Any = cgutils.get_or_insert_function
        function = declare(self.builder.module, signature, f"llvm.{name}.{_suffix(first.type)}")
        return self.builder.call(function, (first, *others))

    def shuffled(self, first: Any, second: Any, lanes: Sequence[int]) -> Any:
        mask = ir.VectorType(ir.IntType(32), len(lanes))(list(lanes))
        return self.builder.shuffle_vector(first, second, mask)

    def spread(self, given: Argument, kind: Vector) -> Any:
        """A vector as it is, or a number in every lane."""
        if given.kind == kind:
            return given.value
        number = self.context.cast(self.builder, given.value, given.kind, kind.dtype)
        first = self.builder.insert_element(kind.llvm(None), number, ir.IntType(32)(0))
        return self.shuffled(first, first, [0] * kind.count)

    def pointer(self, array: Argument, at: Any, kind: Vector) -> Any:
        data = self.context.make_array(array.kind)(self.context, self.builder, array.value).data
        return self.builder.bitcast(self.builder.gep(data, [at]), kind.llvm.as_pointer())

    def index(self, given: Argument) -> Any:
        return self.context.cast(self.builder, given.value, given.kind, types.intp)


def _suffix(kind: Any) -> str:
    if isinstance(kind, ir.VectorType):
        return f"v{kind.count}{_suffix(kind.element)}"
    return "p0" if kind.is_pointer else str(kind.intrinsic_name)


def operation(result: Callable[..., Any], *operators: Any) -> Callable[[Any], Any]:
    """Makes `emit(code, *arguments)` callable in kernels, as itself or as Python's `operators`.

    `result` gives the result's type from the arguments' types, or None if they do not fit.
    """

    def define(emit: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            code = Code(context, builder, signature.return_type)
            value = emit(code, *map(Argument, signature.args, values))
            return context.get_dummy_value() if value is None else value

        for name in operators or [emit]:
            _extending.type_callable(name)(lambda _: result)
            first = Vector if operators else types.Any
            others = [types.Any] * (result.__code__.co_argcount - 1)
            _extending.lower_builtin(name, first, *others)(lower)
        return emit

    return define
