"""Maths on any kind of number: floats, SIMD lanes, NumPy arrays, and the `Boxed` ones of JAX, torch and CasADi.

Code that uses only these and `+ - * /`, and branches only on constants, runs on all of them. Each function acts on
every element of a vector.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, type_callable

from mjquad.compiled.boxed import Boxed, SignedWord, Word, unboxed
from mjquad.compiled.jit import inline
from mjquad.compiled.lanes import Emit, Lanes, constant, llvm_function, teach


def _apply(name: str, *values: Any) -> Any:
    """The function of this name in the numbers' library."""
    for value in values:
        if type(value) is Boxed:
            return value.apply(name, *values)
    return getattr(np, name)(*values)


def _elementwise(emit: Emit, **typing: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Makes a function of numbers one of vectors too, which numba compiles by `emit`."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def spread(*values: Any) -> Any:
            for vector in values:
                if isinstance(vector, tuple):
                    columns = (each if isinstance(each, tuple) else [each] * len(vector) for each in values)
                    return vector._make(map(function, *columns))  # type: ignore[attr-defined]
            return function(*values)

        teach(spread, emit, **{"least": types.float64} | typing)
        return spread

    return decorate


def _select(builder: Any, element: Any, condition: Any, chosen: Any, other: Any) -> Any:
    return builder.select(condition, chosen, other)


def lesser(builder: Any, element: Any, a: Any, b: Any) -> Any:
    """`minimum` in LLVM."""
    return builder.select(builder.fcmp_ordered("<", b, a), b, a)


def _greater(builder: Any, element: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", b, a), b, a)


@_elementwise(_select, least=types.boolean)
def where(condition: Any, chosen: Any, other: Any) -> Any:
    """`chosen if condition else other`, with both evaluated."""
    if isinstance(condition, int | np.bool_):
        return chosen if condition else other
    if type(condition) is Boxed and (chosen is other or (type(chosen) is type(other) is float and chosen == other)):
        return chosen
    return _apply("where", condition, chosen, other)


@_elementwise(lesser)
def minimum(a: Any, b: Any) -> Any:
    """NaN if `a` is, so that a fault is not hidden."""
    return where(b < a, b, a)


@_elementwise(_greater)
def maximum(a: Any, b: Any) -> Any:
    """NaN if `a` is."""
    return where(b > a, b, a)


@_elementwise(lambda builder, kind, value, low, high: lesser(builder, kind, _greater(builder, kind, value, low), high))
def clip(value: Any, low: Any, high: Any) -> Any:
    """`value` held within its bounds. NaN stays NaN."""
    return minimum(maximum(value, low), high)


@inline
def clip_axes(vector: Any, limit: float) -> Any:
    """Each element held within ±`limit`."""
    return clip(vector, -limit, limit)


def _unary(name: str) -> Callable[[Any], Any]:
    def function(value: Any) -> Any:
        return _apply(name, value)

    function.__name__ = name
    return _elementwise(llvm_function(name))(function)


sin, cos, asin, exp, tanh, floor = map(_unary, ("sin", "cos", "asin", "exp", "tanh", "floor"))


@_elementwise(llvm_function("sqrt"))
def sqrt(value: Any) -> Any:
    """Its gradient at zero is taken as zero, which is right for a length that multiplies its own vector."""
    if not isinstance(value, Boxed):
        return np.sqrt(value)
    return where(value == 0.0, 0.0, _apply("sqrt", where(value == 0.0, 1.0, value)))


@_elementwise(llvm_function("atan2"))
def atan2(y: Any, x: Any) -> Any:
    """The angle of (x, y), in [−π, π]."""
    return _apply("atan2", y, x)


def _split(part: str) -> Emit:
    def emit(builder: Any, element: Any, value: Any) -> Any:
        digits, bias = (52, 1023) if element.bitwidth == 64 else (23, 127)
        word = ir.IntType(element.bitwidth)
        bits = builder.bitcast(value, ir.VectorType(word, value.type.count) if hasattr(value.type, "count") else word)
        if part == "mantissa":
            fraction = builder.and_(bits, constant(bits, 2**digits - 1))
            return builder.bitcast(builder.or_(fraction, constant(bits, (bias - 1) << digits)), value.type)
        power = builder.sub(builder.lshr(bits, constant(bits, digits)), constant(bits, bias - 1))
        return builder.sitofp(power, value.type)

    return emit


def _frexp(value: Any, part: int) -> Any:
    library = getattr(value, "library", np)
    result = library.frexp(unboxed(value))[part] * 1.0
    return result if library is np else Boxed(result, library)


@_elementwise(_split("mantissa"))
def mantissa(value: Any) -> Any:
    """m in [½, 1), of a positive value m 2ᵉ."""
    return _frexp(value, 0)


@_elementwise(_split("exponent"))
def exponent(value: Any) -> Any:
    """e, of a positive value m 2ᵉ."""
    return _frexp(value, 1)


@_elementwise(lambda builder, element, value: value, least=types.int64, result=types.uint64)
def unsigned(value: Any) -> Any:
    """The same 64 bits, on which arithmetic wraps."""
    return Word.of(value, value.library) if isinstance(value, Boxed | Word) else np.asarray(value).astype("uint64")


def _to_signed(builder: Any, element: Any, value: Any) -> Any:
    kind = ir.VectorType(ir.IntType(64), value.type.count) if hasattr(value.type, "count") else ir.IntType(64)
    return builder.fptosi(value, kind) if isinstance(element, types.Float) else value


@_elementwise(_to_signed, least=types.int64, result=types.int64)
def signed(value: Any) -> Any:
    """A whole number as a 64-bit integer. It undoes `unsigned`."""
    if isinstance(value, Boxed):
        return Boxed(value.value.astype("int32"), value.library)
    return SignedWord.of(value, value.library) if isinstance(value, Word) else np.asarray(value).astype("int64")[()]


def any_of(condition: Any) -> bool:
    """Whether `condition` may hold anywhere, so that work which `where` would discard can be skipped."""
    return isinstance(condition, Boxed) or bool(np.any(condition))


type_callable(any_of)(lambda context: lambda condition: types.boolean)


@lower_builtin(any_of, types.Any)
def _lower_any(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    if not isinstance(kind := signature.args[0], Lanes):
        return context.cast(builder, values[0], kind, types.boolean)
    bits = builder.bitcast(context.cast(builder, values[0], kind, kind.of(types.boolean)), ir.IntType(kind.width))
    return builder.icmp_unsigned("!=", bits, bits.type(0))
