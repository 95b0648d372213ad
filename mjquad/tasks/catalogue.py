"""From a task's name or file, and overrides, to a resolved `Task`."""

import functools
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mjquad import files
from mjquad.errors import InputError, unknown
from mjquad.model.ground_effect import resolve_ground_effect
from mjquad.model.spec import means_none
from mjquad.model.vehicle import VEHICLES, Vehicle
from mjquad.tasks.metrics import metrics_of
from mjquad.tasks.references import read_samples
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
    task_folder = folder
    changes = {str(key).lower(): value for key, value in (overrides or {}).items()}
    # A weights file is read here, so that what is cached below depends on its content and not on its name.
    if "ground_effect" in changes:
        declared["ground_effect"] = resolve_ground_effect(changes.pop("ground_effect"))
    elif isinstance(declared.get("ground_effect"), str):
        declared["ground_effect"] = resolve_ground_effect(declared["ground_effect"], folder)
    if isinstance(changes.get("vehicle"), str | os.PathLike | Vehicle):
        declared["vehicle"], folder = changes.pop("vehicle"), Path()
    if isinstance(declared.get("vehicle"), str | os.PathLike | Vehicle):
        declared["vehicle"] = _vehicle_table(declared["vehicle"], folder)
    declared = _with_reference_file(declared, task_folder)
    for key, value in changes.items():
        declared = _replaced(declared, key.split("."), value)
    if (sampled := _with_reference_file(declared, Path())) is not declared:
        # A reference given from outside starts where it likes, unless a start is given with it.
        declared = _replaced(sampled, ["start", "position"], changes.get("start.position"))
    return _resolve(json.dumps(declared, default=_plain), source)


def _with_reference_file(declared: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Puts the samples of `reference.file` into the task, so that it is whole without the file."""
    reference = declared.get("reference")
    if not isinstance(reference, Mapping) or "file" not in reference:
        return declared
    kept = {key: value for key, value in reference.items() if key in ("tracks", "roll", "pitch", "yaw")}
    return declared | {"reference": kept | read_samples(folder / Path(str(reference["file"])).expanduser())}


def _vehicle_table(vehicle: files.Source | Vehicle, folder: Path) -> dict[str, Any]:
    if isinstance(vehicle, Vehicle):
        return vehicle.model_dump()
    path = files.locate("vehicle", vehicle, VEHICLES, folder)
    table = {"name": path.stem, **files.read_toml(path)}
    _check_vehicle(json.dumps(table, default=_plain), path)
    return table


@functools.lru_cache(maxsize=64)
def _check_vehicle(table: str, path: Path) -> None:
    """Blames the vehicle's own file for what is wrong in it."""
    Vehicle.parse(json.loads(table), path)


def _replaced(table: Any, keys: list[str], value: Any) -> Any:
    """A copy of `table` with `value` at `keys`. A table as the value changes only the keys that it has."""
    if keys:
        table = table if isinstance(table, Mapping) else {}
        return {**table, keys[0]: _replaced(table.get(keys[0]), keys[1:], value)}
    if isinstance(value, Mapping) and not means_none(table):
        for key, inner in value.items():
            table = _replaced(table, str(key).lower().split("."), inner)
        return table
    return value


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
    return task
