"""Many episodes of one task, stepped together on one engine. An episode that has ended restarts on the next step."""

import abc
import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mjquad.compiled.records import Floats, Integers
from mjquad.physics.state import OK
from mjquad.sim.compiled_task import compile_task
from mjquad.tasks.spec import ACTION_MODES, Task

Reals = NDArray[np.floating[Any]]  # of the batch's dtype
Results = tuple[Reals, Reals, Integers]  # observations, rewards, statuses


class BatchSimulation(abc.ABC):
    """`count` episodes. An engine may fly spare rows after them, up to a multiple of `lanes`.

    Attributes:
        seeds, numbers: which episode each row flies.
        statuses: a row that is not `FLYING` here restarts on the next step.
    """

    def __init__(self, task: Task, count: int, threads: int, dtype: str, lanes: int = 1) -> None:
        self.task, self.compiled, self.count, self.threads, self.dtype = task, compile_task(task), count, threads, dtype
        self.mode, self.action_size = ACTION_MODES.index(task.action_mode), task.action_size(task.action_mode)
        self.seeds, self.numbers, self.statuses = (np.full(count + -count % lanes, first) for first in (0, -1, OK))
        self._process = os.getpid()

    def restart(self, chosen: NDArray[np.bool_], seeds: Integers) -> Reals:
        """Restarts the chosen episodes, each from its seed or, where that is −1, as its seed's next. Observes all."""
        seeded = np.flatnonzero(chosen & (seeds >= 0))
        self.seeds[seeded], self.numbers[seeded] = seeds[seeded], -1
        restarting = np.append(chosen, self.statuses[self.count :])
        observations, _, statuses = self._run(np.empty((0, self.action_size), self.dtype), restarting)
        np.copyto(self.statuses, statuses, where=restarting != 0)
        return observations[: self.count]

    def step(self, actions: Reals) -> Results:
        """Takes a contiguous array of the batch's dtype."""
        observations, rewards, self.statuses = self._run(actions, self.statuses)
        return observations[: self.count], rewards[: self.count], self.statuses[: self.count]

    def _run(self, actions: Reals, restarting: Integers) -> Results:
        if self._process != os.getpid():  # a fork has none of the threads
            self._process = os.getpid()
            self._replace_threads()
        rows, columns = len(self.statuses), len(self.compiled.flat_index)
        results = np.empty((rows, columns), self.dtype), np.empty(rows, self.dtype), np.empty(rows, np.int64)
        self._step(actions, restarting, results)
        return results

    @abc.abstractmethod
    def _step(self, actions: Reals, restarting: Integers, results: Results) -> None:
        """Restarts the rows where `restarting` is not zero, steps the others if there are actions, and reports all."""

    @abc.abstractmethod
    def causes(self, rows: Integers) -> Integers:
        """Why each of these episodes ended."""

    @abc.abstractmethod
    def read(self, *fields: str) -> Floats:
        """A row of `Episode` for each episode, in which at least these fields are up to date until the next step."""

    def state(self) -> dict[str, Any]:
        """The arrays that a checkpoint must hold. Call `restored` after writing to them."""
        return {"seeds": self.seeds, "numbers": self.numbers, "statuses": self.statuses}

    def restored(self) -> None:  # noqa: B027
        """Takes up what was written to the arrays of `state`."""

    @abc.abstractmethod
    def _replace_threads(self) -> None:
        """Gives up the threads of another process, without waiting for them."""

    def close(self) -> None:  # noqa: B027
        """Ends any threads that would outlive the batch."""
