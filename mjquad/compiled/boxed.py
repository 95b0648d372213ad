"""The numbers of JAX, torch and CasADi, boxed so that the step can run on them.

A box defers to our vectors, which those libraries would take for arrays. It also folds constants: a product with zero
is zero, so what a task leaves out never reaches the library's graph.
"""

import importlib
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

_LIBRARIES = {"jax": "jax.numpy", "jaxlib": "jax.numpy", "torch": "torch", "casadi": "casadi"}


def library_of(*values: Any) -> Any:
    """The module whose functions take these arrays or symbols; NumPy unless one is another library's."""
    for value in values:
        for kind in type(value).__mro__:
            if name := _LIBRARIES.get(kind.__module__.partition(".")[0]):
                return importlib.import_module(name)
    return np


def unboxed(value: Any) -> Any:
    """What a box holds, or a constant as a Python number."""
    return value.value if isinstance(value, Boxed) else value.item() if isinstance(value, np.generic) else value


def _is_constant(value: Any, number: float) -> bool:
    return isinstance(value, int | float) and value == number


def _operator(operation: Callable[[Any, Any], Any], reflected: bool = False) -> Callable[["Boxed", Any], Any]:
    def apply(box: "Boxed", other: Any) -> Any:
        if isinstance(other, tuple):
            return NotImplemented
        value = unboxed(other)
        if operation is operator.mul and _is_constant(value, 0):
            return value
        neutral = 0 if operation in (operator.add, operator.sub) else 1
        commutes = operation in (operator.add, operator.mul)
        if (commutes or (operation in (operator.sub, operator.truediv) and not reflected)) and _is_constant(
            value, neutral
        ):
            return box
        return Boxed(operation(value, box.value) if reflected else operation(box.value, value), box.library)

    return apply


class Boxed:
    """One number, which is an array over a batch or a symbol, and the module whose functions take it."""

    __slots__ = ("library", "value")
    __array_ufunc__ = None

    def __init__(self, value: Any, library: Any) -> None:
        self.value, self.library = value, library

    __add__ = __radd__ = _operator(operator.add)
    __mul__ = __rmul__ = _operator(operator.mul)
    __sub__, __rsub__ = _operator(operator.sub), _operator(operator.sub, True)
    __truediv__, __rtruediv__ = _operator(operator.truediv), _operator(operator.truediv, True)
    __lt__, __le__, __gt__, __ge__ = map(_operator, (operator.lt, operator.le, operator.gt, operator.ge))
    __eq__, __ne__, __mod__ = map(_operator, (operator.eq, operator.ne, operator.mod))

    def __neg__(self) -> "Boxed":
        return Boxed(-self.value, self.library)

    def __abs__(self) -> "Boxed":
        return self.apply("abs" if hasattr(self.library, "abs") else "fabs", self)

    def __bool__(self) -> bool:
        raise TypeError("the step must choose between states with where, and not with a branch")

    def apply(self, name: str, *values: Any) -> "Boxed":
        """The library's function of this name."""
        name = "if_else" if name == "where" and hasattr(self.library, "if_else") else name
        return Boxed(getattr(self.library, name)(*map(unboxed, values)), self.library)


class Word:
    """64 unsigned bits as two arrays of 32, for JAX, which has no wider integers unless its user turns them on."""

    __slots__ = ("high", "library", "low")
    __array_ufunc__ = None

    def __init__(self, high: Any, low: Any, library: Any) -> None:
        self.high, self.low, self.library = high, low, library

    @classmethod
    def of(cls, value: Any, library: Any) -> "Word":
        """An integer's bits, with its sign extended."""
        if isinstance(value, Word):
            return cls(value.high, value.low, library)
        if isinstance(value := unboxed(value), int):
            high, low = (library.asarray(np.uint32(part)) for part in divmod(value % 2**64, 2**32))
            return cls(high, low, library)
        high = value >> 32 if value.dtype.itemsize == 8 else value >> 31 if value.dtype.kind == "i" else 0 * value
        return cls(high.astype("uint32"), value.astype("uint32"), library)

    def __add__(self, other: Any) -> "Word":
        other = Word.of(other, self.library)
        low = self.low + other.low
        return Word(self.high + other.high + (low < self.low), low, self.library)

    __radd__ = __add__

    def __mul__(self, other: Any) -> Any:
        other = Word.of(other, self.library)
        (a, b), (c, d) = ((word.low >> 16, word.low & 0xFFFF) for word in (self, other))
        middle = a * d + (b * d >> 16)
        carry = a * c + (middle >> 16) + ((middle & 0xFFFF) + b * c >> 16)
        return Word(carry + self.high * other.low + self.low * other.high, self.low * other.low, self.library)

    def __xor__(self, other: "Word") -> "Word":
        return Word(self.high ^ other.high, self.low ^ other.low, self.library)

    def __rshift__(self, bits: Any) -> Any:
        """By 1 to 31."""
        return Word(self.high >> int(bits), self.low >> int(bits) | self.high << 32 - int(bits), self.library)


class SignedWord(Word):
    """The same bits as a signed integer, with the three ways in which `rng` reads one."""

    def __mul__(self, factor: float) -> Boxed:
        return ((self >> 32) * 2.0**32 + Boxed(self.low, self.library)) * factor

    def __and__(self, mask: int) -> Boxed:
        return Boxed(self.low & np.uint32(mask), self.library)

    def __rshift__(self, bits: int) -> Boxed:
        """By 32 to 63."""
        return Boxed(self.high.astype("int32") >> bits - 32, self.library)
