"""A task for the commands that need one set of numbers, and run no user's code in a flight."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mjquad.reporting.formats import plain
from mjquad.tasks.hooks import Hooks
from mjquad.tasks.spec import Task


class FixedTask(NamedTuple):
    """`task` has the middle of each range and no hooks. The others say what that changed, for JSON and for people."""

    task: Task
    document: dict[str, Any]
    lines: Sequence[str]


def fixed(task: Task) -> FixedTask:
    """The task without its ranges and hooks."""
    middles = {name: plain(task.value_of(name)) for name in task.ranges}
    hooks = [f"hooks.{key}" for key, hook in task.hooks if hook]
    words = (f"{name}={','.join(f'{number:.6g}' for number in np.ravel(value))}" for name, value in middles.items())
    lines = [f"Each range is taken at its middle: {' '.join(words)}"] if middles else []
    lines += [f"The hooks are left out: {', '.join(hooks)}"] if hooks else []
    document = {"middles": middles, "hooks_left_out": hooks}
    return FixedTask(task.with_values({"ranges": {}, "hooks": Hooks()}), document, lines)
