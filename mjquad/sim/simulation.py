"""One episode's state on one engine: what a flight and an environment are both made of."""

import functools
import weakref
from typing import Any

import numpy as np

from mjquad.compiled.jit import inline, kernel, subroutine
from mjquad.compiled.records import Floats, elements, row_of, view
from mjquad.errors import InputError
from mjquad.model.mixer import finite_numbers
from mjquad.physics.state import FLYING, OK, Engine, EngineHandle, Status
from mjquad.sim.compiled_task import TaskParams, compile_task
from mjquad.sim.step import Delayed, Episode, advance_by_address, draw, sense, sense_first, step
from mjquad.tasks.references import Target
from mjquad.tasks.spec import ACTION_MODES, Task
from mjquad.tasks.termination import reason_of

_OBSERVATION, _REWARD, _ACTION = (Episode.fields[name] for name in ("observation", "reward", "action"))
_FIRST_ACTION = _ACTION.start


@kernel
def _draw(params: Floats, targets: Floats, episode: Floats) -> None:
    draw(view(params, TaskParams), targets, view(episode, Episode))


@kernel
def _look(constants: Floats, targets: Floats, state: Floats, delays: Floats, engine: Floats) -> None:
    params, episode = view(constants, TaskParams), view(state, Episode)
    advance_by_address(view(engine, EngineHandle), episode.world, 0)
    if episode.step:
        sense(params, row_of(targets, episode.step, Target), episode, delays, episode.step)
    else:
        sense_first(params, targets, episode, delays)


@kernel
def _step(
    params: Floats, targets: Floats, state: Floats, delays: Floats, engine: Floats, mode: int, action: Floats
) -> int:
    """Returns the status, or −1 if no episode is under way."""
    episode = view(state, Episode)
    if episode.status != FLYING:
        return -1
    set_action(episode, action)
    step_one(view(params, TaskParams), targets, episode, delays, mode, view(engine, EngineHandle))
    return episode.status


@inline
def set_action(episode: Episode, values: Floats) -> None:
    """Takes the next action from an array, which is as long as the action's mode needs."""
    action = elements(episode, _FIRST_ACTION, len(values))
    for index in range(len(values)):
        action[index] = values[index]


@subroutine
def step_one(
    params: TaskParams, targets: Floats, episode: Episode, delays: Floats, mode: int, engine: EngineHandle
) -> None:
    """`step` for one episode, whose own steps are the ticks of its delay buffer."""
    step(params, targets, episode, delays, episode.step, mode, engine, advance_by_address)


class Simulation:
    """A compiled task, an episode on it, and the engine that moves the episode's world."""

    def __init__(self, task: Task, engine: Engine) -> None:
        self.task, self.compiled, self.engine = task, compile_task(task), engine
        self.episode, self.mode = Episode(status=OK), ACTION_MODES.index(task.action_mode)
        self.action_size, self.action_name = task.action_size(task.action_mode), task.action_mode
        self.delays = np.zeros((self.compiled.delay_rows, Delayed.size))

    @functools.cached_property
    def arrays(self) -> tuple[Floats, Floats, Floats, Floats]:
        """The params, targets, episode and delay buffer, with which every kernel's arguments start."""
        return self.compiled.params.buffer, self.compiled.targets, self.episode.buffer, self.delays

    def reset(self, seed: int, number: int = 0) -> None:
        """Starts episode `number` of `seed`."""
        LIVE.add(self)
        self.episode.seed, self.episode.number = seed, number
        _draw(*self.arrays[:3])
        self.engine.start(self.episode.world)
        self.look()

    def look(self) -> None:
        """Brings the state and the observation up to date with the engine."""
        _look(*self.arrays, self.engine.handle.buffer)

    def task_action(self, action: Any) -> Floats:
        """The action of the task's mode that an agent's stands for."""
        return finite_numbers(action, self.action_size, "an action")

    def review(self, status: int) -> int:
        """The status that an agent is told of, after a step that ended with `status`."""
        return status

    def step(self, action: Any) -> int:
        """One control step with an agent's action. Returns the status."""
        status = _step(*self.arrays, self.engine.handle.buffer, self.mode, self.task_action(action))
        if status < 0:
            raise InputError("no episode is under way; reset the environment")
        return self.review(status)

    def flat_observation(self) -> Floats:
        """The observations end to end."""
        return self.episode.buffer[_OBSERVATION.span].take(self.compiled.flat_index)

    def observation(self) -> dict[str, Floats]:
        """The observations by name."""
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


LIVE: weakref.WeakSet[Simulation] = weakref.WeakSet()  # lets a policy tell which environment an observation is from
