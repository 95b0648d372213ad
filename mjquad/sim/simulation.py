"""One episode's state on one engine: what a flight and an environment are both made of."""

import functools
import weakref
from typing import Any

import numpy as np

from mjquad.compiled.jit import inline, kernel, subroutine
from mjquad.compiled.records import Floats, elements, row_of, view
from mjquad.errors import InputError
from mjquad.model.mixer import finite_numbers
from mjquad.physics.mujoco.engine import MujocoEngine
from mjquad.physics.state import CRASHED, DIVERGED, FLYING, OK, Engine, EngineHandle, Measurement, Status
from mjquad.sim.compiled_task import TaskParams, compile_task, with_inner_loop
from mjquad.sim.draws import Draws
from mjquad.sim.extensions import Extensible, end_to_end
from mjquad.sim.raw_sensors import ADVANCE, ESTIMATED, SKIP, START
from mjquad.sim.step import Delayed, Episode, advance_by_address, draw, sense, sense_first, step
from mjquad.sim.true_state import Place, TrueState, state_places
from mjquad.tasks.action_modes import ACTION_MODES, InnerLoop
from mjquad.tasks.avionics import Avionics, run_avionics
from mjquad.tasks.references import Target
from mjquad.tasks.spec import Task
from mjquad.tasks.termination import HOOK, reason_of

_OBSERVATION, _REWARD, _ACTION = (Episode.fields[name] for name in ("observation", "reward", "action"))
_FIRST_ACTION, _STATUS, _ONLY_ROW = _ACTION.start, Episode.fields["status"].start, np.arange(1)


@kernel
def _draw(params: Floats, targets: Floats, episode: Floats) -> None:
    draw(view(params, TaskParams), row_of(targets, 0, Target), view(episode, Episode))


@kernel
def _look(constants: Floats, targets: Floats, state: Floats, delays: Floats, engine: Floats) -> None:
    params, episode = view(constants, TaskParams), view(state, Episode)
    advance_by_address(view(engine, EngineHandle), episode.world, 0)
    if episode.step:
        sense(params, row_of(targets, episode.step, Target), episode, delays, episode.step)
    else:
        sense_first(params, row_of(targets, 0, Target), episode, delays)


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


@kernel
def _filter(constants: Floats, buffer: Floats, states: Floats, histories: Floats, job: int) -> None:
    params, episode, state = view(constants, TaskParams).avionics, view(buffer, Episode), view(states, Avionics)
    if job != SKIP:
        truth = view(episode.world.state, Measurement)
        run_avionics(params, state, histories[0], truth, episode.sensor_key, episode.step, job == START)
    for index in range(len(ESTIMATED) * params.filters):
        buffer[ESTIMATED[index]] = states[0, index]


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
    step(
        params,
        row_of(targets, episode.step + 1, Target),
        episode,
        delays,
        episode.step,
        mode,
        engine,
        advance_by_address,
    )


class Simulation(Extensible):
    """A compiled task, an episode on it, and the engine that moves the episode's world.

    Attributes:
        params, targets: the episode's constants, and its `Target` at every step.
    """

    shape = ()

    def __init__(self, task: Task, engine: Engine) -> None:
        super().__init__(task)
        self.task, self.compiled, self.engine = task, compile_task(task), engine
        self.episode, self.mode = Episode(status=OK), ACTION_MODES.index(task.action_mode)
        self.action_size, self.action_name = task.action_size(task.action_mode), task.action_mode
        self.delays = np.zeros((self.compiled.delay_rows, Delayed.size))
        self.params, self.targets = self.compiled.params, self.compiled.targets
        self.draws = Draws(self.compiled, 1) if task.varies else None
        self.follows = bool(self.params.change.present) and isinstance(engine, MujocoEngine)
        self.prepares = self.follows or bool(self.load_hooks)

    @functools.cached_property
    def arrays(self) -> tuple[Floats, Floats, Floats, Floats]:
        """The params, targets, episode and delay buffer, with which every kernel's arguments start."""
        return self.params.buffer, self.targets, self.episode.buffer, self.delays

    @functools.cached_property
    def flown(self) -> Task:
        """The task of this episode, with what it drew in place of the ranges."""
        return self.draws.task_of(0) if self.draws else self.task

    def reset(self, seed: int, number: int = 0) -> None:
        """Starts episode `number` of `seed`."""
        LIVE.add(self)
        self.episode.seed, self.episode.number, self.episode.status = seed, number, OK
        self.params = self.compiled.params
        vars(self).pop("arrays", None)
        if draws := self.draws:
            vars(self).pop("flown", None)
            draws.restart(_ONLY_ROW, np.array([seed]), np.array([number]))
            draws.load(0)
            self.params, self.targets = draws.params.copy(), draws.table(0).copy()
            if self.compiled.reshapes:
                self.engine = self.engine.reshaped(self.flown.scene(), self.params.kane)
        _draw(*self.arrays[:3])
        self.engine.start(self.episode.world)
        self.look()

    def set_inner_loop(self, loop: InnerLoop) -> None:
        """For the rest of this episode."""
        self.params = with_inner_loop(self.params, loop)
        vars(self).pop("arrays", None)

    def look(self) -> None:
        """Brings the state and the observation up to date with the engine."""
        _look(*self.arrays, self.engine.handle.buffer)
        if self.raw:
            self.filter(SKIP if self.episode.step else START)
        if self.observes:
            self.observe(self._sensed(), np.bool_(self.episode.step == 0), False)

    def filter(self, job: int) -> None:
        """Runs the raw sensors, and puts any estimate into the observation."""
        assert self.raw
        _filter(self.params.buffer, self.episode.buffer, self.raw.states, self.raw.histories, job)

    def before_step(self) -> None:
        """Runs what Python adds before a compiled step, if it `prepares`."""
        if self.follows:
            self.engine.follow(self.episode.world)  # type: ignore[attr-defined]
        if self.load_hooks:
            self.add_loads()

    def after_step(self, status: int) -> int:
        """Runs what Python adds after the compiled step that ended with `status`, and gives the status that holds."""
        if self.raw:
            self.filter(SKIP if status == DIVERGED else ADVANCE)
        if self.judges:
            self.judge(True)
            status = self.current_statuses()
        if self.observes:
            self.observe(self._sensed(), False, True)
        return status

    @functools.cached_property
    def _places(self) -> dict[str, Place]:
        return state_places(self.task)

    def true_state(self) -> TrueState:
        copy = self.episode.buffer.copy()
        return TrueState(self._places, self.task.control_rate, copy.__getitem__, functools.partial(_integer, copy))

    def integer(self, name: str) -> int:
        """An integer field of the episode, more quickly than by its attribute."""
        return _integer(self.episode.buffer, name)

    def current_statuses(self) -> int:
        return self.episode.buffer.view(np.int64).item(_STATUS)

    def store(self, place: Place, values: Floats) -> None:
        self.episode.buffer[place] = values

    def crash(self, chosen: bool) -> None:
        if chosen:
            self.episode.status, self.episode.cause, self.episode.reward = CRASHED, HOOK, 0.0

    def preview(self) -> Floats:
        rows = self.episode.step + self.task.observation.preview_offsets(self.task.dt)
        return self.targets[rows.clip(max=len(self.targets) - 1), Target.fields["position"].span]

    def probe(self) -> None:
        self.reset(0)
        self.episode.status = OK

    def task_action(self, action: Any) -> Floats:
        """The action of the task's mode that an agent's stands for."""
        return finite_numbers(action, self.action_size, "an action")

    def step(self, action: Any) -> int:
        """One control step with an agent's action. Returns the status."""
        if self.prepares and self.current_statuses() == FLYING:
            self.before_step()
        status = _step(*self.arrays, self.engine.handle.buffer, self.mode, self.task_action(action))
        if status < 0:
            raise InputError("no episode is under way; reset the environment")
        return self.after_step(status)

    def _sensed(self) -> Floats:
        return self.episode.buffer[_OBSERVATION.span].take(self.compiled.flat_index)

    def flat_observation(self) -> Floats:
        """The observations end to end."""
        return end_to_end(self._sensed(), self.extras) if self.extras else self._sensed()

    def observation(self) -> dict[str, Floats]:
        """The observations by name."""
        named = self.compiled.named(self.episode.buffer[_OBSERVATION.span])
        return named | {name: np.array(values, float) for name, values in self.extras.items()} if self.extras else named

    @property
    def reward(self) -> float:
        return self.episode.buffer.item(_REWARD.start)

    @property
    def status(self) -> Status:
        return Status(self.episode.status)

    @property
    def reason(self) -> str:
        """Why the episode ended early; empty if it did not."""
        return reason_of(self.flown, self.status, self.episode.cause)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "arrays"}


def _integer(buffer: Floats, name: str) -> Any:
    return buffer.view(np.int64)[Episode.fields[name].start]


LIVE: weakref.WeakSet[Simulation] = weakref.WeakSet()  # lets a policy tell which environment an observation is from
