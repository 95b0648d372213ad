"""What the single and the batched Gymnasium environments share."""

import contextlib
import dataclasses
import functools
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.error import DependencyNotInstalled

from mjquad.errors import InputError
from mjquad.tasks.spec import Task


class Timed:
    """Tells the task's clock. The task ends an episode itself, so that its `duration` may be overridden."""

    task: Task
    _spec: EnvSpec | None = None

    @property
    def dt(self) -> float:
        """The control period, s."""
        return self.task.dt

    @property
    def max_episode_steps(self) -> int:
        return self.task.steps

    @property
    def spec(self) -> EnvSpec | None:
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        self._spec = spec and dataclasses.replace(spec, max_episode_steps=self.task.steps)


def check_options(options: Mapping[str, Any] | None, known: Collection[str] = ()) -> None:
    """Refuses an option of `reset` that would be ignored."""
    for name in options or ():
        if name not in known:
            raise InputError(
                f"reset has no option {name!r}; give task fields, such as start.position, in overrides= when you make"
                " the environment"
            )


@functools.cache
def let_text_through() -> None:
    """Has Gymnasium's array wrappers, such as NumpyToTorch, leave the text in infos as it is. They fail on it."""
    with contextlib.suppress(ImportError, DependencyNotInstalled):  # then there are no such wrappers
        from gymnasium.wrappers.array_conversion import array_conversion

        convert = array_conversion.dispatch(np.ndarray)
        array_conversion.register(str, lambda text, *target, **device: text)
        array_conversion.register(
            np.ndarray, lambda array, *to, **device: array if array.dtype == object else convert(array, *to, **device)
        )
