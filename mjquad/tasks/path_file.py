"""Puts the path of `reference.file` into a task, which is then whole without the file, and suits the task to it."""

import math
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from mjquad.compiled.records import Floats
from mjquad.errors import InputError, unknown
from mjquad.logs.paths import FLOOR_MARGIN, PathOptions, Pieces, Samples, read_path
from mjquad.model.spec import Spec
from mjquad.model.vehicle import GRAVITY, Vehicle
from mjquad.tasks.ranges import split_ranges, weakest
from mjquad.tasks.references import MAX_POINTS, PATH_FIELDS, Reference
from mjquad.tasks.start import Start
from mjquad.tasks.timing import timed

FILE_KEYS = ("file", *PathOptions.model_fields)


class _Context(Spec):
    """The parts of a task that decide how its file is read and begun."""

    vehicle: Vehicle
    reference: PathOptions
    start: Start = Start.model_construct()


def path_file_changes(
    declared: Mapping[str, Any], folder: Path, given: Collection[str], source: Path | None
) -> dict[str, Any]:
    """What to set in a task, by dotted name, for its `reference.file`.

    Args:
        folder: that the file's name is relative to.
        given: the dotted names that the user set, which are left as they are.
        source: the task's file, for errors.
    """
    table = declared.get("reference")
    if not isinstance(table, Mapping):
        return {}
    for key in table:
        if key not in Reference.model_fields and key not in FILE_KEYS:
            cause = unknown("key", key, [*Reference.model_fields, *FILE_KEYS])
            raise InputError(f"{source}: " * (source is not None) + f"reference: {cause}")
        if key in FILE_KEYS and "file" not in table:
            raise InputError(f"reference.{key} says how to read reference.file, and there is none")
    if "file" not in table:
        return {}
    if any(name in table for names in PATH_FIELDS.values() for name in names):
        raise InputError("reference has both a file and points of its own; keep one")
    parts = {key: declared[key] for key in _Context.model_fields if key in declared}
    parts["reference"] = {key: value for key, value in table.items() if key in PathOptions.model_fields}
    parts, ranges = split_ranges(parts, _Context)
    context = _Context.parse(parts, source, check_units=True)
    context = context.with_values(weakest(context, ranges))  # so that every vehicle that is drawn can follow
    file = folder / Path(str(table["file"])).expanduser()
    path = read_path(file, context.reference)
    if (rows := len(path.points if isinstance(path, Samples) else path.durations)) > MAX_POINTS:
        raise InputError(f"{file}: {rows:,} rows are over the limit of {MAX_POINTS:,}")

    fields, duration, heading = _fields(path, context, "reference.yaw" not in given)
    wanted: dict[str, Any] = {"duration": duration}
    if heading is not None:
        wanted["start.attitude"] = (*context.start.attitude[:2], math.remainder(heading, math.tau))
    if not isinstance(declared.get("payload"), Mapping):
        feet = str(table.get("tracks")).lower() == "feet"
        wanted |= _near_floor(path.points[:, 2] - (0.0 if feet else context.vehicle.standing_height), context.start)
    own = {key: value for key, value in table.items() if key not in FILE_KEYS}
    return {"reference": fields | own} | {key: value for key, value in wanted.items() if key not in given}


def _fields(path: Samples | Pieces, context: _Context, turns: bool) -> tuple[dict[str, Any], float, float | None]:
    """The fields of a `Reference`, its duration, and its first heading if it has one and `turns`."""
    if isinstance(path, Pieces):
        axes = ("x", "y", "z", "yaw") if turns else ("x", "y", "z")
        pieces = [
            {"duration": duration, **dict(zip(axes, powers, strict=False))}
            for duration, powers in zip(path.durations.tolist(), path.coefficients.tolist(), strict=True)
        ]
        return {"kind": "polynomial", "pieces": pieces}, path.durations.sum(), pieces[0].get("yaw", [None])[0]
    yaws = path.yaws if turns else None
    if path.times is None:
        vehicle = context.vehicle
        fields = timed(path.points, yaws, context.reference.speed, vehicle.max_lift / (vehicle.mass * GRAVITY))
    else:
        fields = {"kind": "samples", "times": path.times, "points": path.points, "yaws": () if yaws is None else yaws}
    return fields, fields["times"][-1], None if yaws is None else yaws[0]


def _near_floor(clearances: Floats, start: Start) -> dict[str, Any]:
    """A path that begins on the floor takes off from it. One that comes down to it may touch it, as hard as it does."""
    down = clearances < FLOOR_MARGIN
    wanted: dict[str, Any] = {"termination.ground": False} if (down[1:] & ~down[:-1]).any() else {}
    if start.position is None and down[0]:
        wanted["start.standing"] = True
    elif start.position is None:  # so that no seed starts in the ground
        wanted["start.spread.position"] = min(start.spread.position, clearances[0] / 2)
    return wanted
