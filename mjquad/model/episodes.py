"""Helpers for code that reads a spec whose numbers may be arrays, with a leading axis over episodes.

Constants are derived from a task once, by one function each. A batch with ranges runs the same functions on arrays.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])


def plain(value: Any) -> Any:
    """A NumPy scalar as a float."""
    return value if np.ndim(value) else float(value)


def parts(vector: Any) -> tuple[Any, ...]:
    """The elements of a vector: floats, or arrays over episodes."""
    values = np.asarray(vector, float)
    return tuple(values.T if values.ndim > 1 else values.tolist())


def has_elements(value: Any) -> bool:
    """Whether a field that takes one number or a list holds a list."""
    return isinstance(value, tuple) or np.ndim(value) > 1


def joined(*elements: Any) -> Any:
    """The inverse of `parts`, as an array."""
    return np.stack(np.broadcast_arrays(*elements), axis=-1)


def is_set(*values: Any) -> bool:
    """Whether any of these numbers may be other than zero or None. It is the same for every episode."""
    return any(np.ndim(value) or value for value in values)


def either(value: Any, default: Any) -> Any:
    """`value`, unless it is None."""
    return default if value is None else value


def cached(function: Function) -> Function:
    """Keeps the results for the latest specs that hold no array. Callers share them, so they must not change them."""
    kept = functools.lru_cache(maxsize=16)(function)

    @functools.wraps(function)
    def look_up(spec: Any) -> Any:
        try:
            hash(spec)
        except TypeError:
            return function(spec)
        return kept(spec)

    return look_up  # type: ignore[return-value]
