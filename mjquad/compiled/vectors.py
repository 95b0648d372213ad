"""Small immutable vectors with arithmetic, the same in Python and in compiled code, where they live in registers."""

import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple, Self

from numba import types
from numba.extending import lower_builtin, type_callable

from mjquad.compiled.jit import inline


class Elementwise:
    """`+ - * /` element by element, between two vectors of one type or a vector and a number."""

    __slots__ = ()
    __array_ufunc__ = None  # so that a NumPy scalar on the left defers to these methods

    def _apply(self: Any, operation: Callable[[float, float], float], other: Any) -> Any:
        others = other if isinstance(other, tuple) else (other,) * len(self)
        return self._make(map(operation, self, others))

    def __add__(self, other: Self | float) -> Self:
        return self._apply(operator.add, other)

    def __radd__(self, other: float) -> Self:
        return self + other

    def __sub__(self, other: Self | float) -> Self:
        return self._apply(operator.sub, other)

    def __rsub__(self, other: float) -> Self:
        return -self + other

    def __mul__(self, other: Self | float) -> Self:
        return self._apply(operator.mul, other)

    def __rmul__(self, other: float) -> Self:
        return self._apply(operator.mul, other)

    def __truediv__(self, other: Self | float) -> Self:
        return self._apply(operator.truediv, other)

    def __rtruediv__(self, other: float) -> Self:
        return self._apply(lambda own, number: number / own, other)

    def __neg__(self) -> Self:
        return self * -1.0


class _XY(NamedTuple):
    x: float
    y: float


class _XYZ(NamedTuple):
    x: float
    y: float
    z: float


class _WXYZ(NamedTuple):
    w: float
    x: float
    y: float
    z: float


class _ABCD(NamedTuple):
    a: float
    b: float
    c: float
    d: float


class Pair(Elementwise, _XY):  # type: ignore[misc]
    """One value for each horizontal axis."""


class Vec(Elementwise, _XYZ):  # type: ignore[misc]
    """A vector in space, or one value for each axis."""


class Quat(Elementwise, _WXYZ):  # type: ignore[misc]
    """A rotation from body to world. `*` is element-wise here too; `rotations.compose` is the quaternion product."""


class Four(Elementwise, _ABCD):  # type: ignore[misc]
    """One value for each rotor, or for each channel of an action."""


ZERO = Vec(0.0, 0.0, 0.0)
UP = Vec(0.0, 0.0, 1.0)
IDLE = Four(0.0, 0.0, 0.0, 0.0)


def _is_vector(kind: Any) -> bool:
    return isinstance(kind, types.NamedUniTuple) and issubclass(kind.instance_class, Elementwise)


def _teach_numba(operations: tuple[Callable[..., Any], ...], instruction: str) -> None:
    """Lowers `operations` on vectors straight to one LLVM instruction an element, which costs no compile time."""

    def result(left: Any, right: Any) -> Any:
        vector, other = (left, right) if _is_vector(left) else (right, left)
        return vector if _is_vector(vector) and (other == vector or isinstance(other, types.Number)) else None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def element(side: int, index: int) -> Any:
            kind = signature.args[side]
            if _is_vector(kind):
                return context.cast(builder, builder.extract_value(values[side], index), kind.dtype, types.float64)
            return context.cast(builder, values[side], kind, types.float64)

        apply = getattr(builder, instruction)
        elements = [apply(element(0, index), element(1, index)) for index in range(len(signature.return_type))]
        return context.make_tuple(builder, signature.return_type, elements)

    vector, number = types.NamedUniTuple, types.Number
    for operation in operations:
        type_callable(operation)(lambda context: result)
        for sides in ((vector, vector), (vector, number), (number, vector)):
            lower_builtin(operation, *sides)(generate)


_teach_numba((operator.add, operator.iadd), "fadd")
_teach_numba((operator.sub, operator.isub), "fsub")
_teach_numba((operator.mul, operator.imul), "fmul")
_teach_numba((operator.truediv, operator.itruediv), "fdiv")
type_callable(operator.neg)(lambda context: lambda vector: vector if _is_vector(vector) else None)


@lower_builtin(operator.neg, types.NamedUniTuple)
def _negate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    elements = [builder.fneg(builder.extract_value(values[0], index)) for index in range(len(signature.return_type))]
    return context.make_tuple(builder, signature.return_type, elements)


@inline
def four(values: Any) -> Four:
    """The first four of an array."""
    return Four(values[0], values[1], values[2], values[3])


@inline
def dot(u: Vec, v: Vec) -> float:
    return u.x * v.x + u.y * v.y + u.z * v.z


@inline
def cross(u: Vec, v: Vec) -> Vec:
    return Vec(u.y * v.z - u.z * v.y, u.z * v.x - u.x * v.z, u.x * v.y - u.y * v.x)


@inline
def norm(v: Vec) -> float:
    return math.sqrt(dot(v, v))


@inline
def total(values: Four) -> float:
    return (values.a + values.b) + (values.c + values.d)


@inline
def smallest(values: Four) -> float:
    return min(values.a, values.b, values.c, values.d)


@inline
def clip(value: float, low: float, high: float) -> float:
    """`value` held within its bounds. NaN stays NaN, so that a fault is not hidden."""
    return low if value < low else high if value > high else value


@inline
def clip_axes(v: Vec, limit: float) -> Vec:
    return Vec(clip(v.x, -limit, limit), clip(v.y, -limit, limit), clip(v.z, -limit, limit))


@inline
def clip_four(values: Four, low: float, high: float) -> Four:
    a, b, c, d = values
    return Four(clip(a, low, high), clip(b, low, high), clip(c, low, high), clip(d, low, high))
