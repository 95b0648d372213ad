"""The task, controllers and seed of the live flights, which the page can change."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

from mjquad.benchmark.evaluation.cells import Entry, labelled
from mjquad.control.controller import Controller, default_controller, load_controller
from mjquad.control.registry import baseline_names
from mjquad.errors import InputError
from mjquad.tasks.catalogue import load_task, task_names
from mjquad.tasks.spec import Task
from mjquad.user_files import blame
from mjquad.viewer.failures import describe
from mjquad.viewer.player import Player, check_count
from mjquad.viewer.tracks import LiveTrack


@dataclasses.dataclass(frozen=True)
class Choice:
    """What to fly. Each controller is a baseline or file.py:Class, with any @GAINS; with none, the task's default."""

    task: str
    controllers: tuple[str, ...] = ()
    seed: int = 0


class Session:
    """Makes a player for each choice. The overrides and gains belong to the first task and its controllers."""

    def __init__(
        self,
        first: Choice,
        engine: str = "mujoco",
        gains: str | None = None,
        overrides: Mapping[str, Any] | None = None,
    ) -> None:
        self._engine, self._gains, self._overrides = engine, gains, overrides
        self.choice = self._first = _filled(first, load_task(first.task, overrides))
        self.tasks = list(dict.fromkeys([*task_names(), first.task]))
        self.controllers = list(dict.fromkeys([*baseline_names(), *first.controllers]))
        self._tracks: list[LiveTrack] = []

    def start(self) -> Player:
        """Opens the first choice, and refuses it if any controller does not load."""
        return self.open(self._first, strict=True)

    def open(self, choice: Choice, strict: bool = False) -> Player:
        """A refused choice leaves the last one standing. A new task drops the baselines that cannot fly it.

        Unless `strict`, a user's file that does not load is shown as a failed flight, so that it can be mended.
        The last choice's controllers are closed before the new ones are built.
        """
        task = self._task(choice)
        if choice.task != self.choice.task:
            kept = tuple(name for name in choice.controllers if not _is_refused(self._entry(name, choice), task))
            choice = dataclasses.replace(choice, controllers=kept)
        choice = _filled(choice, task)
        check_count(len(choice.controllers))
        entries = labelled([self._entry(name, choice) for name in choice.controllers])
        for entry in (entry for entry in entries.values() if entry.is_baseline):
            load_controller(entry.controller, task, entry.gains).instance()
        self.close()
        self._tracks = []
        for name, entry in entries.items():
            load = functools.partial(self._controller, entry, choice, task)
            self._tracks.append(track := LiveTrack(name, load, task, choice.seed, self._engine))
            if strict and not track.loaded:
                self.close()
                raise InputError(track.error)
        self.choice = choice
        return Player(self._tracks)

    def close(self) -> None:
        """Lets the controllers of the last choice clean up."""
        for track in self._tracks:
            track.close()

    def _task(self, choice: Choice) -> Task:
        try:
            return load_task(choice.task, self._overrides if choice.task == self._first.task else None)
        except (Exception, SystemExit) as error:
            if not blame(error):
                raise
            raise InputError(describe(error)) from None  # from a file of hooks

    def _controller(self, entry: Entry, choice: Choice, task: Task) -> Controller:
        """Each flight loads the hooks anew, so that it has their edits, and shares no state with another."""
        task = task.with_values({"hooks": self._task(choice).hooks}) if task.hooks else task
        return load_controller(entry.controller, task, entry.gains)

    def _entry(self, name: str, choice: Choice) -> Entry:
        as_asked = choice.task == self._first.task and name in self._first.controllers
        return Entry.parse(name, self._gains if as_asked else None)


def _filled(choice: Choice, task: Task) -> Choice:
    return dataclasses.replace(choice, controllers=choice.controllers or (default_controller(task),))


def _is_refused(entry: Entry, task: Task) -> bool:
    """Whether it is a baseline that cannot fly the task."""
    try:
        if entry.is_baseline:
            load_controller(entry.controller, task, entry.gains)
    except InputError:
        return True
    return False
