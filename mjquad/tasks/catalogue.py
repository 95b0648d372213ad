"""From a task's name or file, and overrides, to a resolved `Task`."""

import functools
import json
import math
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mjquad import files
from mjquad.compiled.vectors import Vec
from mjquad.errors import InputError, unknown
from mjquad.model.ground_effect import resolve_ground_effect
from mjquad.model.scene import Timestep
from mjquad.model.spec import Positive, Spec, means_none
from mjquad.model.vehicle import VEHICLES, Vehicle
from mjquad.tasks.avionics import Estimate
from mjquad.tasks.hooks import Hooks, load_hooks
from mjquad.tasks.metrics import metrics_of
from mjquad.tasks.path_file import FILE_KEYS, path_file_changes
from mjquad.tasks.ranges import DELAYS, corners, split_ranges, weakest, whole_delays, written
from mjquad.tasks.references import PATH_FIELDS
from mjquad.tasks.sensors import RAW_SENSORS
from mjquad.tasks.spec import Task, dividing_timestep
from mjquad.tasks.termination import Termination

TASKS = files.DATA / "tasks"
Overrides = Mapping[str, Any]
TaskLike = Task | str | os.PathLike[str]


def task_names() -> list[str]:
    """Of the shipped tasks."""
    return files.shipped(TASKS)


def load_task(task: TaskLike, overrides: Overrides | None = None) -> Task:
    """A shipped task, a TOML file or a `Task`, with any field replaced by its dotted name, as in "payload.mass".

    A number may be a range, [low, high]. Loading runs the files that `hooks` names.
    """
    if isinstance(task, Task) and not overrides:
        return task
    if isinstance(task, Task):
        declared, source, folder = task.model_dump(exclude={"ranges", "hooks"}), None, Path()
        declared = _changed(declared, {name: written(*ends) for name, ends in task.ranges.items()})
        hooks = dict(task.hooks)
    else:
        path = files.locate("task", task, TASKS)
        declared, folder = {"name": path.stem, **files.read_toml(path)}, path.parent
        source, hooks = None if folder == TASKS else path, _beside(declared.pop("hooks", {}), folder)
    # Switching a sensor on must not undo its settings.
    changes = dict(sorted(_dotted(overrides or {}), key=lambda it: it[0].removeprefix("sensors.") not in RAW_SENSORS))
    if "hooks" in changes:
        hooks = _beside(changes.pop("hooks"), Path())
    hooks |= {key[6:]: changes.pop(key) for key in list(changes) if key.startswith("hooks.")}
    loaded = load_hooks(hooks)
    # Files are read here, so that what is cached below depends on their content and not on their names.
    for key, read in (("ground_effect", resolve_ground_effect), ("vehicle", _vehicle_table)):
        if key in changes:
            declared[key] = read(changes.pop(key), Path())
        elif isinstance(declared.get(key), str):
            declared[key] = read(declared[key], folder)
    if str(changes.get("mismatch", declared.get("mismatch"))).lower() == "vehicle":
        declared["mismatch"] = _scatter(declared.get("vehicle"))
        changes.pop("mismatch", None)
    given = frozenset(changes if source is None else [*changes, *dict(_dotted(files.read_toml(source)))])
    if isinstance(task, Task):
        given |= {"termination.distance"}  # nothing says who chose it
    if "reference.file" in changes and "reference.yaw" not in changes:
        given -= {"reference.yaw"}  # that heading was for another path
    if "reference.file" in changes or "reference.kind" in changes:
        declared, folder = _without_path(declared, changes), Path() if "reference.file" in changes else folder
    if "reference" in loaded and not isinstance(task, Task) and "start.position" not in given:
        declared = _changed(declared, {"start.position": None})  # the flight starts on the hook's path
    declared = _changed(declared, changes)
    if "timestep" not in changes and ("control_rate" in changes or "timestep" not in given):
        declared["timestep"] = _timestep(declared, source)
    if "control_rate" in changes:
        declared = _with_whole_delays(declared, given, source)
    declared = _changed(declared, path_file_changes(declared, folder, given, source))
    declared["hooks"] = {key: hook.name for key, hook in loaded.items()}
    resolved = _resolve(json.dumps(declared, default=_plain), source, "termination.distance" in given)
    if resolved.filtered and not isinstance(task, Task):
        _check_nothing_is_replaced(resolved, given)
    return resolved.with_values({"hooks": Hooks(**loaded)}) if loaded else resolved


def _check_nothing_is_replaced(task: Task, given: frozenset[str]) -> None:
    """The filter's errors take the place of a shipped task's. The user's own would be lost."""
    errors = [f"sensors.{table}.{name}" for table in ("noise", "bias") for name in Estimate.fields]
    for key in sorted(given.intersection(["sensors.delay", *errors])):
        if task.value_of(key):
            raise InputError(
                f"{key} would have no effect on the state that an estimator gives; set the noise and the latency of"
                " sensors.imu, sensors.mocap or sensors.gps"
            )


def _scatter(vehicle: Any) -> Any:
    """The `mismatch` table of a vehicle's."""
    scatter = vehicle.get("mismatch") if isinstance(vehicle, Mapping) else None
    if not isinstance(scatter, Mapping) or not any(scatter.values()):
        raise InputError("mismatch = 'vehicle': this vehicle has no [mismatch] table; mjquad identify writes one")
    return scatter


def _beside(hooks: Any, folder: Path) -> dict[str, Any]:
    """A table of hooks whose files are relative to `folder`."""
    if not isinstance(hooks, Mapping) and not means_none(hooks):
        raise InputError(f"hooks = {hooks!r:.80}: name one, as in hooks.force=file.py:function")
    return {
        key: str(folder / Path(value).expanduser()) if isinstance(value, str) and not means_none(value) else value
        for key, value in (hooks.items() if isinstance(hooks, Mapping) else ())
    }


def _changed(declared: dict[str, Any], changes: Overrides) -> dict[str, Any]:
    for key, value in changes.items():
        declared = _replaced(declared, key.split("."), value)
    return declared


def _dotted(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """A table as an override changes only the keys that it has."""
    for key, value in table.items():
        if isinstance(value, Mapping) and (value or key.rpartition(".")[2] not in RAW_SENSORS):
            yield from _dotted(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}".lower(), value


def _without_path(declared: dict[str, Any], changes: Overrides) -> dict[str, Any]:
    """Makes way for a path of another sort. The flight starts on a file's or a figure's, unless a start is given."""
    reference = declared.get("reference")
    reference = reference if isinstance(reference, Mapping) else {}
    kind = "samples" if "reference.file" in changes else str(changes["reference.kind"]).lower()
    if kind in ("samples", "polynomial", "lissajous", "tabulated") and kind != reference.get("kind"):
        declared = _replaced(declared, ["start", "position"], None)
    stale = {name for names in PATH_FIELDS.values() for name in names} - set(PATH_FIELDS.get(kind, ()))
    if "reference.file" in changes:
        stale |= {"kind", *PATH_FIELDS["samples"], *(FILE_KEYS if "file" in reference else ())}
    return declared | {"reference": {key: value for key, value in reference.items() if key not in stale}}


class _Clock(Spec):
    control_rate: Positive = Task.model_fields["control_rate"].default
    timestep: Timestep = Task.model_fields["timestep"].default


def _clock(declared: Mapping[str, Any], source: Path | None) -> _Clock:
    fields = {key: declared[key] for key in _Clock.model_fields if key in declared}
    return _Clock.parse(split_ranges(fields, _Clock)[0], source, check_units=True)


def _timestep(declared: Mapping[str, Any], source: Path | None) -> float:
    """The task's step, shortened to divide its control period."""
    clock = _clock(declared, source)
    return dividing_timestep(1 / clock.control_rate, clock.timestep)


def _with_whole_delays(declared: dict[str, Any], given: frozenset[str], source: Path | None) -> dict[str, Any]:
    """Rounds each delay that the user did not give to the nearest whole control period, and a half up."""
    rate, values = _clock(declared, source).control_rate, dict(_dotted(declared))
    for key in {key for key in DELAYS if isinstance(values.get(key), int | float)} - given:
        declared = _replaced(declared, key.split("."), math.floor(values[key] * rate + 0.5 + 1e-9) / rate)
    return declared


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
    Vehicle.parse(split_ranges(json.loads(table), Vehicle, "vehicle.")[0], path, check_units=True)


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
def _resolve(declared: str, source: Path | None, distance_given: bool) -> Task:
    """Checking a task costs as much as flying a short one, so it is done once for each content."""
    middles, ranges = split_ranges(json.loads(declared), Task)
    if "ranges" in middles:
        raise InputError("ranges: write [low, high] in place of the number itself, as in wind.speed=[0,5]")
    delays, ranges = whole_delays(ranges, 1 / _clock(middles, source).control_rate)
    middles = _changed(middles, delays)
    ends = [_checked(_changed(middles, corner), source, distance_given) for corner in corners(ranges)]
    task = _checked(middles, source, distance_given)
    if not ranges:
        return task
    _checked(_changed(middles, weakest(task, ranges)), source, distance_given)
    if task.termination.distance and not distance_given:
        task = task.with_values({"termination.distance": max(end.termination.distance or 0.0 for end in ends)})
    return task.with_values({"ranges": ranges})


def _checked(declared: Mapping[str, Any], source: Path | None, distance_given: bool) -> Task:
    task = Task.parse(declared, source, check_units=True)
    if task.metrics.main not in metrics_of(task):
        raise InputError(f"metrics.main: {unknown('metric', task.metrics.main, metrics_of(task))}")
    if task.payload and not task.needs_contact:  # a load that is dragged along the ground would seem not to swing
        lowest = task.path(np.linspace(0, task.duration, 500)).position[:, 2].min()
        if lowest - task.hang[2] < task.payload.radius:
            raise InputError(
                f"payload.cable_length = {task.payload.cable_length:g} leaves the load on the ground where the"
                f" reference is {lowest:.3g} m high; raise it, or allow that with termination.ground=false"
            )
    if task.payload and (lying := task.start.payload_position):
        gap = math.dist((*lying, task.payload.radius), task.vehicle.hook_offset + Vec(*task.path(0.0).position))
        if gap > task.payload.cable_length:
            raise InputError(
                f"the first target is {gap:.3g} m from the load at start.payload_position, so the vehicle would snatch"
                f" its cable of {task.payload.cable_length:g} m; begin the reference within reach, or start in the air"
                " with start.payload_position=none start.standing=false"
            )
    return _within_reach(task, distance_given)


def _within_reach(task: Task, distance_given: bool) -> Task:
    """Widens a `termination.distance` that the user did not choose, so that a far goal is flown to."""
    limit, gap = task.termination.distance, task.start_gap
    if limit and distance_given and gap > limit:
        raise InputError(
            f"the flight starts {gap:.3g} m from its target, beyond termination.distance = {limit:g}, and would end at"
            f" once; set termination.distance={math.ceil(2 * gap)} or none, or move start.position"
        )
    room = 2 * max(gap, task.randomize * 3**0.5 * task.start.spread.position)
    if not limit or distance_given or room <= limit:
        return task
    return task.model_copy(
        update={"termination": Termination.parse(dict(task.termination) | {"distance": max(room, 10.0)})}
    )
