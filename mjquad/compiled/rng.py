"""Random numbers as a pure function of a key and an index, on any kind of number.

Nothing is carried from draw to draw. So every source of randomness has its own key, switching one on leaves the others
as they were, and an environment draws the same numbers alone as in a batch. The mix is SplitMix64's.
"""

import math

import numpy as np

from mjquad.compiled.jit import inline, subroutine
from mjquad.compiled.maths import exponent, mantissa, signed, sqrt, unsigned, where
from mjquad.compiled.vectors import Vec

# Series that are exact to rounding on the ranges below, highest power first. Lanes have no quick log or cos.
_ATANH = tuple(1.0 / (2 * k + 1) for k in range(10, -1, -1))
_SINE = tuple((-1.0) ** k / math.factorial(2 * k + 1) for k in range(10, -1, -1))


@inline
def fold_in(key: int, index: int) -> int:
    """A new key, independent of `key` and of those at other indices."""
    bits = unsigned(key) + (unsigned(index) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return signed(bits ^ (bits >> np.uint64(31)))


@inline
def uniform(key: int, index: int) -> float:
    """Uniform on [−1, 1]."""
    return fold_in(key, index) * 2.0**-63


@inline
def _odd_series(coefficients: tuple[float, ...], x: float) -> float:
    square, value = x * x, 0.0 * x
    for coefficient in coefficients:
        value = value * square + coefficient
    return value * x


@inline
def _log(x: float) -> float:
    """Of x = m 2ᵉ with m in [√½, √2), by log m = 2 atanh((m − 1) / (m + 1))."""
    m, power = mantissa(x), exponent(x)
    low = m < math.sqrt(0.5)
    m, power = where(low, 2.0 * m, m), where(low, power - 1.0, power)
    return power * math.log(2.0) + 2.0 * _odd_series(_ATANH, (m - 1.0) / (m + 1.0))


@subroutine
def normal(key: int, index: int) -> float:
    """Standard normal, by the Box-Muller transform."""
    bits = fold_in(key, index)
    radius = sqrt(-2.0 * _log(((bits & 0xFFFFFFFF) + 0.5) * 2.0**-32))
    return radius * _odd_series(_SINE, 0.5 * math.pi - abs((bits >> 32) * (math.pi * 2.0**-31)))


@inline
def uniform_vec(key: int, index: int) -> Vec:
    """Three draws of `uniform`."""
    return Vec(uniform(key, 3 * index), uniform(key, 3 * index + 1), uniform(key, 3 * index + 2))


@inline
def normal_vec(key: int, index: int) -> Vec:
    """Three draws of `normal`."""
    return Vec(normal(key, 3 * index), normal(key, 3 * index + 1), normal(key, 3 * index + 2))
