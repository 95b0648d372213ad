"""Small immutable vectors of any kind of number. In compiled code they live in registers."""

import collections
import operator
from collections.abc import Callable
from typing import Any, NamedTuple, Self

from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, overload, type_callable

from mjquad.compiled import lanes
from mjquad.compiled.jit import OPTIONS, inline
from mjquad.compiled.maths import lesser, minimum, sqrt

MAX_ROTORS = 8


class Elementwise:
    """`+ - * /` element by element, between two vectors of one length or a vector and a number."""

    __slots__ = ()
    __array_ufunc__ = None  # so that a NumPy value on the left defers to these methods

    @classmethod
    def elementwise(cls, operation: Callable[..., Any], vectors: int) -> bool:
        """Whether `operation` on this many vectors acts on each element."""
        return True

    def _apply(self: Any, operation: Callable[[float, float], float], other: Any) -> Any:
        others = other if isinstance(other, tuple) else (other,) * len(self)
        return self._make(map(operation, self, others))

    def __add__(self, other: "Elementwise | float") -> Self:
        return self._apply(operator.add, other)

    def __radd__(self, other: float) -> Self:
        return self + other

    def __sub__(self, other: "Elementwise | float") -> Self:
        return self._apply(operator.sub, other)

    def __rsub__(self, other: float) -> Self:
        return -self + other

    def __mul__(self, other: "Elementwise | float") -> Self:
        return self._apply(operator.mul, other)

    def __rmul__(self, other: float) -> Self:
        return self._apply(operator.mul, other)

    def __truediv__(self, other: "Elementwise | float") -> Self:
        return self._apply(operator.truediv, other)

    def __rtruediv__(self, other: float) -> Self:
        return self._apply(lambda own, number: number / own, other)

    def __neg__(self) -> Self:
        return self * -1.0

    def __abs__(self) -> Self:
        return self._apply(lambda own, _: abs(own), 0.0)


class Pair(Elementwise, NamedTuple("_Pair", [("x", float), ("y", float)])):  # type: ignore[misc]
    """One value for each horizontal axis."""


class Vec(Elementwise, NamedTuple("_Vec", [("x", float), ("y", float), ("z", float)])):  # type: ignore[misc]
    """A vector in space, or one value for each axis."""


class Quat(Elementwise, NamedTuple("_Quat", [("w", float), ("x", float), ("y", float), ("z", float)])):  # type: ignore[misc]
    """A rotation from body to world. `p * q` is the quaternion product."""

    @classmethod
    def elementwise(cls, operation: Callable[..., Any], vectors: int) -> bool:
        return vectors < 2 or operation not in (operator.mul, operator.imul, operator.truediv, operator.itruediv)

    def __mul__(self, other: Any) -> Self:
        return _quaternion_product(self, other) if isinstance(other, Quat) else self._apply(operator.mul, other)


class Wrench(Elementwise, collections.namedtuple("_Wrench", "thrust roll pitch yaw")):  # type: ignore[misc]
    """Thrust along body z (N) and the torque about each body axis (N·m), or one value for each of those."""


class Pose(Elementwise, collections.namedtuple("_Pose", "x y z yaw")):  # type: ignore[misc]
    """A position and a heading, or one value for each of those."""


class PerRotor(Elementwise, collections.namedtuple("_PerRotor", "r1 r2 r3 r4 r5 r6 r7 r8")):  # type: ignore[misc]
    """One value for each rotor, or for each channel of an action. Those past the last are padding."""


class PerQuadRotor(Elementwise, collections.namedtuple("_PerQuadRotor", "r1 r2 r3 r4")):  # type: ignore[misc]
    """What stands for `PerRotor` in code that is compiled for four rotors."""


class Inertia(Elementwise, collections.namedtuple("_Inertia", "xx yy zz xy xz yz")):  # type: ignore[misc]
    """A symmetric matrix: an inertia tensor, or its inverse."""


ZERO = Vec(0.0, 0.0, 0.0)
UP = Vec(0.0, 0.0, 1.0)
NO_WRENCH = Wrench(0.0, 0.0, 0.0, 0.0)
STOPPED = PerRotor(*[0.0] * MAX_ROTORS)


def _quaternion_product(p: Any, q: Any) -> Any:
    return Quat(
        p.w * q.w - p.x * q.x - p.y * q.y - p.z * q.z,
        p.w * q.x + p.x * q.w + p.y * q.z - p.z * q.y,
        p.w * q.y - p.x * q.z + p.y * q.w + p.z * q.x,
        p.w * q.z + p.x * q.y - p.y * q.x + p.z * q.w,
    )


@overload(operator.mul, jit_options=OPTIONS | {"forceinline": True})
def _multiply_quaternions(p: Any, q: Any) -> Any:
    return _quaternion_product if all(getattr(each, "instance_class", None) is Quat for each in (p, q)) else None


def resized(values: Any, like: Any) -> Any:
    """A vector, or the start of an array, as a vector of the class of `like`, cut short or padded with zeros."""
    return like._make([*values, *[0.0] * len(like)][: len(like)])


def _type_resized(values: Any, like: Any) -> Any:
    numbers = [values.dtype] if isinstance(values, types.Array) else values
    return types.NamedUniTuple(lanes.common(types.float64, *numbers), len(like), like.instance_class)


type_callable(resized)(lambda context: _type_resized)


@lower_builtin(resized, types.Any, types.Any)
def _lower_resized(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    source, kind = signature.args[0], signature.return_type
    if isinstance(source, types.Array):  # the caller sees to it that there are enough
        data = context.make_array(source)(context, builder, values[0]).data
        parts = [(builder.load(cgutils.gep(builder, data, index)), source.dtype) for index in range(len(kind))]
    else:
        parts = list(zip(cgutils.unpack_tuple(builder, values[0], len(source)), source, strict=True))
    parts += [(context.get_constant(types.float64, 0.0), types.float64)] * len(kind)
    return context.make_tuple(builder, kind, [context.cast(builder, *part, kind.dtype) for part in parts[: len(kind)]])


def total(values: Any) -> Any:
    """The sum of a vector's elements."""
    return lanes.pairwise_fold(operator.add, values)


def smallest(values: Any) -> Any:
    """The least of a vector's elements."""
    return lanes.pairwise_fold(minimum, values)


lanes.fold(total, lanes.arithmetic("fadd"))
lanes.fold(smallest, lesser)


@inline
def dot(u: Vec, v: Vec) -> float:
    """u · v."""
    return u.x * v.x + u.y * v.y + u.z * v.z


@inline
def cross(u: Vec, v: Vec) -> Vec:
    """u × v."""
    return Vec(u.y * v.z - u.z * v.y, u.z * v.x - u.x * v.z, u.x * v.y - u.y * v.x)


@inline
def norm(v: Vec) -> float:
    """The length."""
    return sqrt(dot(v, v))


@inline
def times(matrix: Inertia, v: Vec) -> Vec:
    """The product of a symmetric matrix and a vector."""
    xx, yy, zz, xy, xz, yz = matrix
    return Vec(dot(Vec(xx, xy, xz), v), dot(Vec(xy, yy, yz), v), dot(Vec(xz, yz, zz), v))


@inline
def with_torque(thrust: float, torque: Vec) -> Wrench:
    """The wrench of a thrust and a torque."""
    return Wrench(thrust, torque.x, torque.y, torque.z)


@inline
def torque_of(wrench: Wrench) -> Vec:
    """A wrench's torque."""
    return Vec(wrench.roll, wrench.pitch, wrench.yaw)
