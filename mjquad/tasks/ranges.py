"""Domain randomisation: a number that is written as [low, high], which each episode draws uniformly.

A task keeps the middle of a range in its field, and the two ends in `ranges`, by the field's dotted name.
"""

import functools
import math
import types
import typing
import zlib
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

import numpy as np

from mjquad.compiled.records import Floats, Integers
from mjquad.compiled.rng import fold_in, uniform
from mjquad.errors import InputError
from mjquad.model.spec import Spec

Ranges = dict[str, tuple[Any, Any]]  # the ends are numbers or nested tuples, shaped as the field is
DELAYS = ("sensors.delay", "command_delay")  # drawn as whole control periods
SHARED = ("duration", "control_rate", "timestep", "metrics", "observation", "ground_effect")
_SCALED_TOGETHER = "vehicle.inertia"  # by one draw, so that the body stays possible
_LONGEST_LIST = 64  # in which ranges are looked for


def split_ranges(table: Mapping[str, Any], spec: type[Spec], prefix: str = "") -> tuple[dict[str, Any], Ranges]:
    """A declared table with each range replaced by its middle, and the ranges."""
    middles, ranges = dict(table), Ranges()
    for key, value in table.items():
        name, kinds = prefix + key, _kinds(spec.model_fields[key].annotation) if key in spec.model_fields else []
        if isinstance(value, Mapping) and key != "mismatch":  # whose pairs are its own
            middles[key], inner = _split_table(value, kinds, f"{name}.")
            ranges |= inner
        elif isinstance(value, list) and not _is_plain(value, kinds) and (ends := _ends(value, kinds)):
            if name.partition(".")[0] in SHARED:
                raise InputError(f"{name} = {value}: all episodes of a task share it, so it takes no range")
            low, high = np.array(ends, float)
            if name != _SCALED_TOGETHER and not (low <= high).all():
                raise InputError(f"{name} = {value}: a range should be [low, high], with low at most high")
            middles[key], ranges[name] = (0.5 * (low + high)).tolist(), (frozen(low), frozen(high))
    return middles, ranges


def _split_table(table: Mapping[str, Any], kinds: list[Any], prefix: str) -> tuple[dict[str, Any], Ranges]:
    for kind in kinds:
        if typing.get_origin(kind) is dict:  # of tables with names of the user's own
            inner = _kinds(typing.get_args(kind)[1])
            found = {
                key: _split_table(value, inner, f"{prefix}{key}.") if isinstance(value, Mapping) else (value, {})
                for key, value in table.items()
            }
            return {key: it[0] for key, it in found.items()}, {k: v for it in found.values() for k, v in it[1].items()}
        if isinstance(kind, type) and issubclass(kind, Spec):
            return split_ranges(table, kind, prefix)
    return dict(table), {}


def _kinds(annotation: Any) -> list[Any]:
    """The types that an annotation allows, without their checks."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (Annotated, typing.Union, types.UnionType):
        return [kind for each in arguments[: 1 if origin is Annotated else None] for kind in _kinds(each)]
    return [annotation]


def _is_plain(value: Any, kinds: list[Any]) -> bool:
    return (ends := _ends(value, kinds)) is None or ends[0] == value


def _ends(value: Any, kinds: list[Any]) -> tuple[Any, Any] | None:
    """The low and the high form of a value, or None if it is not of these kinds. That is for validation to report."""
    for kind in kinds:
        if kind is float:
            pair = value if isinstance(value, list) else [value] * 2
            if len(pair) == 2 and all(type(end) in (int, float) and math.isfinite(end) for end in pair):
                return pair[0], pair[1]
        elif typing.get_origin(kind) is tuple and isinstance(value, list) and 0 < len(value) <= _LONGEST_LIST:
            element, *others = typing.get_args(kind)
            found = [_ends(each, _kinds(element)) for each in value]
            if (others == [...] or len(value) == 1 + len(others)) and all(found):
                return [end[0] for end in found if end], [end[1] for end in found if end]
            if others != [...] and len(value) == 2 and all(_is_whole(end, kind) for end in value):
                return value[0], value[1]  # [low vector, high vector]
    return None


def _is_whole(value: Any, kind: Any) -> bool:
    return (ends := _ends(value, [kind])) is not None and ends[0] == value


def written(low: Any, high: Any) -> list[Any]:
    """A range as a task file has it, with a pair in place of each number."""
    return list(map(written, low, high)) if isinstance(low, list | tuple) else [low, high]


def whole_delays(ranges: Ranges, dt: float) -> tuple[dict[str, float], Ranges]:
    """A middle for each delay with a range, and the ranges narrowed to the whole control periods within them."""
    middles, narrowed = {}, dict(ranges)
    for name in ranges.keys() & DELAYS:
        first, last = math.ceil(ranges[name][0] / dt - 1e-6), math.floor(ranges[name][1] / dt + 1e-6)
        if first > last:
            raise InputError(f"{name} = {list(ranges[name])} holds no whole number of control periods of {dt:.6g} s")
        middles[name], narrowed[name] = (first + last) // 2 * dt, (first * dt, last * dt)
    return middles, narrowed


def corners(ranges: Ranges) -> Iterator[dict[str, Any]]:
    """A few choices of ends, among which every two numbers meet in all four ways."""
    counts = [1 if name == _SCALED_TOGETHER else np.size(low) for name, (low, _) in ranges.items()]
    numbers = np.split(np.arange(sum(counts)), np.cumsum(counts)[:-1])
    for bit in range((sum(counts) - 1).bit_length() + 1 if ranges else 0):
        for side in (0, 1):
            yield {
                name: np.array(np.where(np.resize(own >> bit & 1, np.shape(low)) == side, low, high)).tolist()
                for (name, (low, high)), own in zip(ranges.items(), numbers, strict=True)
            }


def weakest(spec: Any, ranges: Ranges) -> dict[str, Any]:
    """The end of each range of the vehicle and the payload of a spec that leaves it the least thrust to spare."""

    def margin(name: str, end: Any) -> float:
        changed = spec.with_values({name: end})
        return changed.vehicle.max_lift / getattr(changed, "mass", changed.vehicle.mass)

    own = [name for name in ranges if name.startswith(("vehicle.", "payload."))]
    return {name: min(ranges[name], key=functools.partial(margin, name)) for name in own}


def fractions(keys: Integers, name: str, count: int) -> Floats:
    """`count` draws in [0, 1] for each episode's key, (episodes, count). Each name has a stream of its own."""
    streams: Any = fold_in(keys[:, np.newaxis], np.array([zlib.crc32(name.encode())]))  # type: ignore[arg-type]
    return 0.5 + 0.5 * uniform(streams, np.arange(count))  # type: ignore[arg-type, return-value]


def draw_ranges(ranges: Ranges, keys: Integers, dt: float) -> dict[str, Floats]:
    """Each field's value in each episode, with the episodes on the first axis."""
    drawn = {}
    for name, ends in ranges.items():
        low, high = np.array(ends, float)
        shape = (1,) * low.ndim if name == _SCALED_TOGETHER else low.shape
        share = fractions(keys, name, math.prod(shape)).reshape(-1, *shape)
        if name in DELAYS:
            first, last = np.round([low / dt, high / dt])
            drawn[name] = np.minimum(first + np.floor(share * (last - first + 1)), last) * dt
        else:
            drawn[name] = low + share * (high - low)
    return drawn


def frozen(value: Any) -> Any:
    """An array or nested lists as a spec holds them: floats in tuples."""
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    return tuple(map(frozen, value)) if isinstance(value, list) else value
