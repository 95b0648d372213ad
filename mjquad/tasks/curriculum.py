"""Changes to a task that a running batch can take up: new values and ranges for the numbers that episodes draw."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mjquad.errors import InputError
from mjquad.model.spec import Spec
from mjquad.tasks.catalogue import Overrides, load_task
from mjquad.tasks.ranges import SHARED
from mjquad.tasks.spec import Task


def reconfigured(task: Task, changes: Overrides) -> Task:
    """The task with `changes`. Whatever differs or has had a range has one, so that episodes may differ in it."""
    changed = load_task(task, changes)
    ranges = dict(changed.ranges)
    for name in dict.fromkeys([*task.ranges, *changed.ranges, *_differences(task, changed)]):
        old, new = task.value_of(name), changed.value_of(name)
        if name.partition(".")[0] in SHARED or not (_is_drawable(old) and _is_drawable(new)):
            cause = "none at first" if old is None else "not one"
            raise InputError(
                f"configure changes numbers that episodes can draw, and {name} is {cause}; set it in overrides when you"
                " make the batch"
            )
        if np.shape(old) != np.shape(new):
            raise InputError(f"configure cannot change the shape of {name}, which is {np.shape(old)}")
        ranges.setdefault(name, (new, new))
    return changed.with_values({"ranges": ranges})


def _is_drawable(value: Any) -> bool:
    return all(map(_is_drawable, value)) if isinstance(value, tuple) else isinstance(value, float)


def _differences(old: Any, new: Any, prefix: str = "") -> Iterator[str]:
    """The dotted names of the fields that differ. Mismatch is drawn as an episode starts, and needs no range."""
    for name, value in dict(old).items():
        other = dict(new)[name]
        if prefix + name in ("ranges", "mismatch", "name", "description") or value == other:
            continue
        if isinstance(value, Spec | dict) and type(value) is type(other) and dict(value).keys() == dict(other).keys():
            yield from _differences(value, other, f"{prefix}{name}.")
        else:
            yield prefix + name
