"""One episode's state on one engine: what a flight and an environment are both made of."""

import functools
from typing import Any

import numpy as np

from mjquad.compiled.jit import call, kernel
from mjquad.compiled.records import Floats, view
from mjquad.compiled.vectors import four
from mjquad.errors import InputError
from mjquad.physics.state import FLYING, OK, Engine, Status, World
from mjquad.sim.compiled_task import TaskParams, compile_task
from mjquad.sim.step import Delayed, Episode, actuate, begin, conclude, sense
from mjquad.tasks.spec import ACTION_MODES, Task
from mjquad.tasks.termination import reason_of

_OBSERVATION, _REWARD = Episode.fields["observation"], Episode.fields["reward"]


@kernel
def _begin(params: Floats, targets: Floats, episode: Floats, pipeline: Floats) -> None:
    begin(view(params, TaskParams), targets, view(episode, Episode), pipeline)


@kernel
def _look(params: Floats, targets: Floats, episode: Floats, pipeline: Floats, advance: int, handle: Floats) -> None:
    call(advance, (handle, view(episode, World), 0), None)
    sense(view(params, TaskParams), targets, view(episode, Episode), pipeline)


@kernel
def _step(
    constants: Floats,
    targets: Floats,
    state: Floats,
    pipeline: Floats,
    advance: int,
    handle: Floats,
    contact: bool,
    level: int,
    action: Floats,
) -> int:
    """Returns the status, or −1 if no episode is under way."""
    params, episode = view(constants, TaskParams), view(state, Episode)
    if episode.status != FLYING:
        return -1
    actuate(params, targets, episode, pipeline, level, four(action))
    call(advance, (handle, episode.world, params.substeps), None)
    conclude(params, targets, episode, pipeline, int(contact))
    return episode.status


class Simulation:
    """A task's course, an episode on it, and the engine that moves the episode's world."""

    def __init__(self, task: Task, engine: Engine) -> None:
        self.task, self.compiled, self.engine = task, compile_task(task), engine
        self.episode, self._level = Episode(status=OK), ACTION_MODES.index(task.level)
        self.pipeline = np.zeros((self.compiled.delay_rows, Delayed.size))

    @functools.cached_property
    def arrays(self) -> tuple[Floats, Floats, Floats, Floats]:
        """The setup, targets, episode and pipeline, with which every kernel's arguments start."""
        return self.compiled.params.buffer, self.compiled.targets, self.episode.buffer, self.pipeline

    def reset(self, seed: int, number: int = 0) -> None:
        """Starts episode `number` of `seed`."""
        self.episode.seed, self.episode.number = seed, number
        _begin(*self.arrays)
        self.engine.start(self.episode.world)
        self.look()

    def look(self) -> None:
        """Brings the state and the observation up to date with the engine."""
        _look(*self.arrays, self.engine.advance, self.engine.handle.buffer)

    def step(self, action: Floats) -> int:
        """One control step with an action at the task's level. Returns the status."""
        engine = self.engine
        status = _step(*self.arrays, engine.advance, engine.handle.buffer, engine.contact, self._level, action)
        if status < 0:
            raise InputError("no episode is under way; reset the environment")
        return status

    def flat_observation(self) -> Floats:
        return self.episode.buffer[_OBSERVATION.span].take(self.compiled.flat_index)

    def observation(self) -> dict[str, Floats]:
        return self.compiled.named(self.episode.buffer[_OBSERVATION.span])

    @property
    def reward(self) -> float:
        return self.episode.buffer.item(_REWARD.start)

    @property
    def status(self) -> Status:
        return Status(self.episode.status)

    @property
    def reason(self) -> str:
        """Why the episode ended early; empty if it did not."""
        return reason_of(self.task, self.status, self.episode.cause)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "arrays"}
