"""Random numbers as a pure function of a key and an index.

Nothing is carried from draw to draw, so every source of chance has its own stream, switching one on leaves the others
as they were, and an environment draws the same numbers alone as in a batch. The mix is SplitMix64's.
"""

import math

import numpy as np

from mjquad.compiled.jit import inline
from mjquad.compiled.vectors import Vec


@inline
def stream(key: int, index: int) -> int:
    """A new key, independent of `key` and of those at other indices. For compiled code: it relies on wrapping."""
    bits = np.uint64(key) + (np.uint64(index) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits ^ (bits >> np.uint64(31)))  # type: ignore[return-value]


@inline
def uniform(key: int, index: int) -> float:
    """Uniform on [−1, 1]."""
    return stream(key, index) * 2.0**-63


@inline
def normal(key: int, index: int) -> float:
    """Standard normal, by the Box-Muller transform."""
    bits = stream(key, index)
    radius = math.sqrt(-2.0 * math.log(((bits & 0xFFFFFFFF) + 0.5) * 2.0**-32))
    return radius * math.cos((bits >> 32) * (math.pi * 2.0**-31))


@inline
def uniform_vec(key: int, index: int) -> Vec:
    return Vec(uniform(key, 3 * index), uniform(key, 3 * index + 1), uniform(key, 3 * index + 2))


@inline
def normal_vec(key: int, index: int) -> Vec:
    return Vec(normal(key, 3 * index), normal(key, 3 * index + 1), normal(key, 3 * index + 2))
