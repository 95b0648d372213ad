"""What is on: the task, controllers and seed that were asked for, which the page can change, or saved runs."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mjquad.baselines.controller import Controller, default_controller, load_controller
from mjquad.baselines.registry import baseline_names
from mjquad.envs.flight import Flight
from mjquad.errors import InputError
from mjquad.tasks.catalogue import load_task, task_names
from mjquad.tasks.run import load_run
from mjquad.tasks.spec import Task
from mjquad.viewer.player import Player, check_count
from mjquad.viewer.tracks import LiveTrack, Track


@dataclasses.dataclass(frozen=True)
class Choice:
    """With no controllers, the task's default flies."""

    task: str
    controllers: tuple[str, ...] = ()
    seed: int = 0


class Programme:
    """Makes a player for each choice. The overrides and gains belong to the first task and its controllers."""

    def __init__(
        self,
        first: Choice,
        engine: str = "mujoco",
        gains: str | None = None,
        overrides: Mapping[str, Any] | None = None,
    ) -> None:
        self._engine, self._gains, self._overrides = engine, gains, overrides
        self.choice = self._first = self._filled(first, load_task(first.task, overrides))
        self.tasks = list(dict.fromkeys([*task_names(), first.task]))
        self.controllers = list(dict.fromkeys([*baseline_names(), *first.controllers]))

    def open(self, choice: Choice) -> Player:
        """A refused choice leaves the last one standing. A new task drops the controllers that cannot fly it."""
        task = load_task(choice.task, self._overrides if choice.task == self._first.task else None)
        if choice.task != self.choice.task:
            able = tuple(name for name in choice.controllers if _can_fly(name, task))
            choice = dataclasses.replace(choice, controllers=able)
        choice = self._filled(choice, task)
        check_count(len(choice.controllers))
        controllers = [self._controller(name, choice, task) for name in choice.controllers]
        player = Player([LiveTrack(Flight(controller, choice.seed, self._engine)) for controller in controllers])
        self.choice = choice
        return player

    def _controller(self, name: str, choice: Choice, task: Task) -> Controller:
        as_asked = choice.task == self._first.task and name in self._first.controllers
        return load_controller(name, task, self._gains if as_asked else None)

    @staticmethod
    def _filled(choice: Choice, task: Task) -> Choice:
        return dataclasses.replace(choice, controllers=choice.controllers or (default_controller(task),))


def _can_fly(name: str, task: Task) -> bool:
    try:
        load_controller(name, task)
    except InputError:
        return False
    return True


def replay(paths: Sequence[Path]) -> Player:
    """Saved runs, which must share a scene, a reference and a clock."""
    check_count(len(paths))
    runs = [load_run(path) for path in paths]
    for path, run in zip(paths, runs, strict=True):
        for field in ("vehicle", "payload", "reference", "start_position", "control_rate"):
            if getattr(run.task, field) != getattr(runs[0].task, field):
                raise InputError(f"{path} and {paths[0]} differ in their {field}, so they cannot be shown together")
    return Player([Track(run) for run in runs])
