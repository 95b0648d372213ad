"""The reference of each episode of a task: one table for all, or quintic pieces or a table for each."""

import math
from typing import Any

import numpy as np

from mjquad.compiled.records import Floats, Integers
from mjquad.model.episodes import joined
from mjquad.tasks import random_paths
from mjquad.tasks.preview import preview_steps
from mjquad.tasks.references import PATH_FIELDS, Piece, Reference
from mjquad.tasks.spec import Task

_RANDOM = {"random_waypoints": random_paths.random_waypoints, "random_smooth": random_paths.random_smooth}
_MOST_WAYPOINTS = 64


def table_rows(task: Task) -> int:
    """One for each control step, and those that a law or an observation looks ahead to from the last.

    A drawn path must not depend on what is observed of it, so it ends with the laws' preview, and then stands still.
    """
    drawn = task.hooks.reference or task.reference.kind in _RANDOM
    observed = 0 if drawn else int(task.observation.preview_offsets(task.dt).max(initial=0)) + 1
    return task.steps + max(preview_steps(task.dt), observed)


def course_form(task: Task, many: Task) -> str:
    """Which of "shared", "pieces" and "tables" it is. `many` is the task with an array in place of each range."""
    reference = task.reference
    if task.hooks.reference:
        return "tables"
    ranged = any(name.startswith("reference.") for name in task.ranges) or np.ndim(joined(*many.path_shift)) > 1
    if not ranged and reference.kind not in _RANDOM:
        from_start = not reference.sets_start and (reference.times or not reference.points)
        if not from_start or np.ndim(joined(*many.start_position)) == 1:
            return "shared"
    simple = reference.kind == "waypoints" and not reference.yaws and len(reference.points) <= _MOST_WAYPOINTS
    return "pieces" if reference.kind in _RANDOM or (simple and reference.tracks != "attitude") else "tables"


def with_start(task: Task, many: Task) -> Task:
    """`many`, told where it starts if that is on its first waypoint."""
    if task.start.position or not task.reference.sets_start:
        return many
    first = np.asarray(many.reference.points)[..., 0, :] + joined(*many.path_shift)
    return many.with_values({"start.position": first})


def pieces_of(task: Task, many: Task, keys: Integers) -> Floats:
    """Rows of `Quintic`, (episodes, pieces, size)."""
    if draw := _RANDOM.get(task.reference.kind):
        return draw(many, keys, table_rows(task) * task.dt)
    return random_paths.given_waypoints(many, len(keys), from_start=not task.reference.sets_start)


def _with_reference(task: Task, kind: str, **fields: Any) -> Task:
    kept = {name: value for name, value in task.reference if not any(name in each for each in PATH_FIELDS.values())}
    return task.with_values({"reference": Reference.model_construct(None, **kept | {"kind": kind} | fields)})


def with_drawn_path(task: Task, pieces: Floats) -> Task:
    """One episode's task, with a random path replaced by the polynomial that it drew."""
    if task.reference.kind not in _RANDOM:
        return task
    coefficients, horizon = pieces[:, 1:].reshape(-1, 6, 4).copy(), (table_rows(task) - 1) * task.dt + 1e-12
    coefficients[:, 0, :3] -= task.path_shift
    durations = np.diff(np.minimum(pieces[:, 0], horizon), append=horizon).tolist()
    flown = [
        Piece.model_construct(
            None, duration=duration, **dict(zip(("x", "y", "z", "yaw"), map(tuple, axes), strict=True))
        )
        for duration, axes in zip(durations, coefficients.swapaxes(1, 2).tolist(), strict=True)
        if duration > 0
    ]
    return _with_reference(task.with_values({"start.position": task.start_position}), "polynomial", pieces=tuple(flown))


def with_hooked_path(task: Task, key: int) -> Task:
    """One episode's task, with the path that `hooks.reference` gives it."""
    hooks, times = task.hooks, task.dt * np.arange(table_rows(task))
    given = hooks.call("reference", times.copy(), np.random.default_rng(key % 2**64))
    width = 4 if np.shape(given)[-1:] == (4,) else 3
    poses = hooks.checked("reference", given, (), (len(times), width))
    points, yaws = tuple(map(tuple, poses[:, :3].astype(float).tolist())), np.unwrap(poses[:, 3:].ravel()).tolist()
    task = _with_reference(task, "tabulated", times=tuple(times.tolist()), points=points, yaws=tuple(yaws))
    if yaws and task.start.position is None:
        task = task.with_values({"start.attitude": (*task.start.attitude[:2], math.remainder(yaws[0], math.tau))})
    if task.start_position[2] < task.vehicle.standing_height:
        raise hooks.refusal("reference", f"a path that starts in the ground, at {list(points[0])}; z is up, in metres")
    return task.with_values({"hooks.reference": None})
