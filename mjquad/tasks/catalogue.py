"""From a task's name or file, and overrides, to a resolved `Task`."""

import functools
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mjquad import files
from mjquad.errors import InputError, unknown
from mjquad.model.ground_effect import resolve_ground_effect
from mjquad.model.spec import means_none
from mjquad.model.vehicle import VEHICLES, Vehicle
from mjquad.tasks.metrics import metrics_of
from mjquad.tasks.references import PATH_FIELDS, read_samples
from mjquad.tasks.spec import Task

TASKS = files.DATA / "tasks"
Overrides = Mapping[str, Any]
TaskLike = Task | str | os.PathLike[str]


def task_names() -> list[str]:
    return files.shipped(TASKS)


def load_task(task: TaskLike, overrides: Overrides | None = None) -> Task:
    """A shipped task, a TOML file or a `Task`, with any field replaced by its dotted name, as in "payload.mass"."""
    if isinstance(task, Task) and not overrides:
        return task
    if isinstance(task, Task):
        declared, source, folder = task.model_dump(), None, Path()
    else:
        path = files.locate("task", task, TASKS)
        declared, folder = {"name": path.stem, **files.read_toml(path)}, path.parent
        source = None if folder == TASKS else path
    changes = dict(_dotted(overrides or {}))
    # Files are read here, so that what is cached below depends on their content and not on their names.
    for key, read in (("ground_effect", resolve_ground_effect), ("vehicle", _vehicle_table)):
        if key in changes:
            declared[key] = read(changes.pop(key), Path())
        elif isinstance(declared.get(key), str):
            declared[key] = read(declared[key], folder)
    if "reference.file" in changes or "reference.kind" in changes:
        declared, folder = _without_path(declared, changes), Path() if "reference.file" in changes else folder
    for key, value in changes.items():
        declared = _replaced(declared, key.split("."), value)
    return _resolve(json.dumps(_with_samples(declared, folder), default=_plain), source)


def _dotted(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """A table as an override changes only the keys that it has."""
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from _dotted(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}".lower(), value


def _without_path(declared: dict[str, Any], changes: Overrides) -> dict[str, Any]:
    """Makes way for a path of another sort. The flight starts on a file's or a figure's, unless a start is given."""
    reference = declared.get("reference")
    reference = reference if isinstance(reference, Mapping) else {}
    kind = "samples" if "reference.file" in changes else str(changes["reference.kind"]).lower()
    if kind in ("samples", "lissajous") and kind != reference.get("kind"):
        declared = _replaced(declared, ["start", "position"], None)
    stale = {name for names in PATH_FIELDS.values() for name in names} - set(PATH_FIELDS.get(kind, ()))
    stale |= {"kind", "file", *PATH_FIELDS["samples"]} if "reference.file" in changes else set()
    return declared | {"reference": {key: value for key, value in reference.items() if key not in stale}}


def _with_samples(declared: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Puts the points of `reference.file` into the task, so that it is whole without the file."""
    if not isinstance(declared.get("reference"), Mapping) or "file" not in declared["reference"]:
        return declared
    reference = dict(declared["reference"])
    samples = read_samples(folder / Path(str(reference.pop("file"))).expanduser())
    if {"points", "times"} & set(reference):
        raise InputError("reference has both a file and points of its own; keep one")
    return declared | {"reference": samples | reference}


def _vehicle_table(vehicle: files.Source | Vehicle, folder: Path) -> dict[str, Any]:
    if isinstance(vehicle, Vehicle):
        return vehicle.model_dump()
    if not isinstance(vehicle, str | os.PathLike):
        raise InputError(f"vehicle = {vehicle!r}: should be a name or a file")
    path = files.locate("vehicle", vehicle, VEHICLES, folder)
    table = {"name": path.stem, **files.read_toml(path)}
    _check_vehicle(json.dumps(table, default=_plain), path)
    return table


@functools.lru_cache(maxsize=64)
def _check_vehicle(table: str, path: Path) -> None:
    """Blames the vehicle's own file for what is wrong in it."""
    Vehicle.parse(json.loads(table), path)


def _replaced(table: Any, keys: list[str], value: Any) -> Any:
    """A copy of `table` with `value` at `keys`."""
    if not keys:
        return value
    table = table if isinstance(table, Mapping) else {}
    if keys[0] == "disturbances" and len(keys) == 2 and means_none(value):
        present = table.get(keys[0])
        if not isinstance(present, Mapping) or keys[1] not in present:
            raise unknown("disturbance", keys[1], present if isinstance(present, Mapping) else ())
    return {**table, keys[0]: _replaced(table.get(keys[0]), keys[1:], value)}


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return value.model_dump() if hasattr(value, "model_dump") else str(value)


@functools.lru_cache(maxsize=256)
def _resolve(declared: str, source: Path | None) -> Task:
    """Checking a task costs as much as flying a short one, so it is done once for each content."""
    task = Task.parse(json.loads(declared), source)
    if task.metrics.main not in metrics_of(task):
        raise InputError(f"metrics.main: {unknown('metric', task.metrics.main, metrics_of(task))}")
    if task.payload and not task.needs_contact:  # a load that is dragged along the ground would seem not to swing
        lowest = task.path(np.linspace(0, task.duration, 500)).position[:, 2].min()
        if lowest - task.hang[2] < task.payload.radius:
            raise InputError(
                f"payload.cable_length = {task.payload.cable_length:g} leaves the load on the ground where the"
                f" reference is {lowest:.3g} m high; raise it, or allow that with termination.ground=false"
            )
    return task
