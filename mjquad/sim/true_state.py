"""The truth by name, as hooks are given it and as `envs.state` holds it."""

import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from mjquad.compiled.records import Record
from mjquad.errors import unknown
from mjquad.physics.state import OK, SYMMETRIC, ExternalLoads, Plant, State
from mjquad.sim.step import Episode
from mjquad.tasks.spec import Task

Place = int | slice | np.ndarray  # indexes an `Episode`'s buffer
_SLUNG = ("payload", "swing", "tension", "cable", "hook")


def place_of(*names: str, kind: type[Record] = Episode) -> Any:
    """The index or the slice of a field, by the names that lead to it."""
    start = 0
    for name in names:
        field = kind.fields[name]
        start, kind = start + field.start, field.kind
    return slice(start, start + field.span.stop - field.start) if field.shape or field.nested else start


@functools.lru_cache(maxsize=16)
def state_places(task: Task) -> dict[str, Place]:
    """Where each name lies, but for `time` and `crashed`, which come from integers."""
    groups = {"state": State, "plant": Plant, "external": ExternalLoads}
    places: dict[str, Any] = {name: place_of("world", key, name) for key, it in groups.items() for name in it.fields}
    targets = ("position", "velocity", "acceleration", "yaw", *["attitude"] * (task.reference.tracks == "attitude"))
    places |= {f"target_{name}": place_of("observation", f"target_{name}") for name in targets}
    places |= {name: place_of(name) for name in ("action", "command", "reward")}
    sizes = dict.fromkeys(("rotor_speed", "rotor_loss"), task.vehicle.rotors.count)
    for name, size in (sizes | {"action": task.action_size(task.action_mode), "command": task.controls}).items():
        places[name] = slice(places[name].start, places[name].start + size)
    matrix = np.zeros((3, 3), np.int64)
    matrix[SYMMETRIC] = matrix.T[SYMMETRIC] = np.arange(places["inertia"].start, places["inertia"].stop)
    places["inertia"] = matrix
    for name in ("inverse_inertia", *(() if task.battery else ("voltage", "charge"))):
        del places[name]
    return {name: place for name, place in places.items() if task.payload or not name.startswith(_SLUNG)}


class TrueState(Mapping[str, Any]):
    """Each value has the batch's axis in front, if there is one. It is read when asked for, and is a copy."""

    __slots__ = ("__weakref__", "_floats", "_integers", "_kept", "_places", "_rate", "reads")

    def __init__(
        self, places: Mapping[str, Place], rate: float, floats: Callable[[Any], Any], integers: Callable[[str], Any]
    ) -> None:
        self._places, self._rate, self._floats, self._integers = places, rate, floats, integers
        self._kept: dict[str, Any] | None = None
        self.reads = 0

    def __getitem__(self, name: str) -> Any:
        if name not in self._places and name not in ("time", "crashed"):
            raise KeyError(str(unknown("state", name, self)))
        self.reads += 1
        if self._kept:
            return self._kept[name]
        if name in self._places:
            return self._floats(self._places[name])
        return self._integers("step") / self._rate if name == "time" else self._integers("status") > OK

    def __iter__(self) -> Iterator[str]:
        return iter(["time", *self._places, "crashed"])

    def __len__(self) -> int:
        return len(self._places) + 2

    def keep(self) -> None:
        """Reads it all, as what it is read from is about to change."""
        self._kept = dict(self)

    def __repr__(self) -> str:
        return f"<true state: {', '.join(self)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)
