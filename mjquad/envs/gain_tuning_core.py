"""A baseline whose gains an agent sets at every step: what both forms of gain-tuning environment are made of."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numba import types

from mjquad.compiled.jit import call, callback, inline, kernel
from mjquad.compiled.layouts import record_type
from mjquad.compiled.records import Floats, Record, view
from mjquad.compiled.vectors import PerRotor
from mjquad.control.actions import to_action
from mjquad.control.baseline import run_law
from mjquad.control.controller import CompiledController, Controller, load_controller
from mjquad.control.gains import GainsLike
from mjquad.control.nominal import Nominal
from mjquad.control.scheduling import MAX_RANGES, GainRange, Schedule, schedule_of, turn
from mjquad.envs.gain_tuning_presets import PRESETS, Preset, Verdict
from mjquad.errors import BadOutput, InputError, unknown
from mjquad.physics.state import CRASHED, FLYING, OK, Engine, EngineHandle
from mjquad.sim.compiled_task import TaskParams
from mjquad.sim.extensions import end_to_end
from mjquad.sim.simulation import Simulation, step_one
from mjquad.sim.step import Episode
from mjquad.tasks.catalogue import Overrides, TaskLike, load_task
from mjquad.tasks.spec import Task
from mjquad.tasks.termination import Cause

Ranges = Mapping[str, tuple[Any, Any]]
Law = tuple[int, int, Floats, Floats]  # its address, the mode of its output, its gains and its memory
_PRESET_LIMIT = int(Cause.PRESET_LIMIT)


@kernel
def _turn(schedule: Floats, action: Floats, gains: Floats) -> bool:
    """Does nothing, and says so, for an action that is not finite."""
    for index in range(len(action)):
        if not math.isfinite(action[index]):
            return False
    turn(view(schedule, Schedule), action, len(action), gains)
    return True


@inline
def _steer(params: TaskParams, targets: Floats, episode: Episode, law: Law) -> PerRotor:
    address, mode, gains, memory = law
    output = run_law(address, gains, memory, params.nominal, episode.observation, targets[episode.step])
    return to_action(params.nominal, mode, output)


@kernel
def _command(constants: Floats, targets: Floats, state: Floats, law: Law, command: Floats) -> None:
    """Writes the law's output, scaled to [−1, 1], to `command`."""
    scaled = _steer(view(constants, TaskParams), targets, view(state, Episode), law)
    for index in range(len(command)):
        command[index] = scaled[index]


@inline
def _review(constants: Floats, state: Floats, assess: int, memory: Floats, result: Floats) -> None:
    episode, verdict = view(state, Episode), view(result, Verdict)
    verdict.reward, verdict.failed = episode.reward, episode.status > OK
    call(assess, (memory, view(constants, TaskParams).nominal, episode, verdict), None)
    episode.reward = verdict.reward
    if verdict.failed and episode.status <= OK and episode.step:
        episode.status, episode.cause = CRASHED, _PRESET_LIMIT


@kernel
def _assess(constants: Floats, state: Floats, assess: int, memory: Floats, result: Floats) -> None:
    _review(constants, state, assess, memory, result)


@kernel
def _hold(
    constants: Floats,
    targets: Floats,
    state: Floats,
    delays: Floats,
    engine: Floats,
    law: Law,
    assess: int,
    result: Floats,
    steps: int,
) -> tuple[float, int]:
    params, episode, earned = view(constants, TaskParams), view(state, Episode), 0.0
    for _ in range(steps):
        episode.action = _steer(params, targets, episode, law)
        step_one(params, targets, episode, delays, law[1], view(engine, EngineHandle))
        _review(constants, state, assess, law[3], result)
        earned += episode.reward
        if episode.status != FLYING:
            break
    return earned, episode.status


@functools.cache
def _compile(assess: Callable[..., None], memory: type[Record]) -> Any:
    return callback(assess, types.none(*(record_type(kind) for kind in (memory, Nominal, Episode, Verdict))))


class GainTuner(NamedTuple):
    """A baseline on its task, and what an action sets.

    Attributes:
        controller: the baseline, with the gains that the action leaves alone.
        dials: what each element of the action sets.
    """

    controller: CompiledController
    preset: Preset | None
    dials: Sequence[GainRange]

    @property
    def task(self) -> Task:
        return self.controller.task


def gain_tuner(
    task: TaskLike,
    controller: str,
    preset: str | None,
    gains: GainsLike = None,
    ranges: Ranges | None = None,
    overrides: Overrides | None = None,
    reach: float | None = None,
) -> GainTuner:
    """See `load_gain_tuning` for the arguments. `reach` replaces the preset's."""
    chosen = find_preset(controller, preset)
    horizon = {"duration": chosen.duration} if chosen and chosen.duration else {}
    resolved = load_task(task, horizon | dict(overrides or {}))
    loaded = load_controller(controller, resolved, chosen.gains if chosen and gains is None else gains)
    if not isinstance(loaded, CompiledController) or loaded.learned:
        raise InputError(f"gain tuning wraps a classical baseline, and {loaded.name} is not one")
    loaded = loaded.for_task(load_task(resolved, {"action": loaded.action}))
    if not chosen or ranges is not None:
        return GainTuner(loaded, chosen, _dials(loaded, ranges))
    record = loaded.source.gains(loaded.buffers[0])
    return GainTuner(loaded, chosen, chosen.dials(record, chosen.reach if reach is None else reach))


class TunedSimulation(Simulation):
    """A simulation whose agent sets the gains of the baseline that flies it. A preset observes, rewards and ends it."""

    def __init__(self, tuner: GainTuner, engine: Engine) -> None:
        super().__init__(tuner.task, engine)
        self.tuner, self._command, self.verdict = tuner, np.zeros(self.action_size), Verdict().buffer
        self.action_size, self.action_name = len(tuner.dials), "gains"
        self._in_python = bool(self.judges or self.prepares or self.raw)
        self.judges |= tuner.preset is not None
        self._schedule = schedule_of(tuner.controller.source.gains, tuner.dials).buffer
        self.gains, self.memory = (buffer.copy() for buffer in tuner.controller.buffers)

    @functools.cached_property
    def _addresses(self) -> tuple[int, int]:
        preset, controller = self.tuner.preset, self.tuner.controller
        return controller.law, _compile(preset.assess, controller.source.memory).address if preset else 0

    @property
    def _law(self) -> Law:
        return self._addresses[0], self.mode, self.gains, self.memory

    def reset(self, seed: int, number: int = 0) -> None:
        super().reset(seed, number)
        self.gains, self.memory = (buffer.copy() for buffer in self.tuner.controller.for_task(self.flown).buffers)
        self.review()

    def _set_gains(self, action: Any) -> None:
        try:
            values = np.array(action, float)
        except (TypeError, ValueError):
            values = np.empty(0)
        if values.shape != (self.action_size,) or not _turn(self._schedule, values, self.gains):
            raise BadOutput(f"an action should be finite, with shape ({self.action_size},); got {action!r:.80}")

    def task_action(self, action: Any) -> Floats:
        """Sets the gains from `action`, and returns what the baseline then asks for."""
        self._set_gains(action)
        _command(*self.arrays[:3], self._law, self._command)
        return self._command

    def hold(self, action: Any, steps: int) -> tuple[float, int]:
        """Up to `steps` control steps with one action, under a preset: the sum of their rewards, and the status."""
        if not self._in_python:
            self._set_gains(action)
            return _hold(*self.arrays, self.engine.handle.buffer, self._law, self._addresses[1], self.verdict, steps)
        earned, status = 0.0, FLYING
        while steps and status == FLYING:
            status, steps = self.step(action), steps - 1
            earned += self.reward
        return earned, status

    def review(self) -> None:
        (params, _, state, _), assess = self.arrays, self._addresses[1]
        if assess:
            _assess(params, state, assess, self.memory, self.verdict)

    def flat_observation(self) -> Floats:
        if preset := self.tuner.preset:
            return end_to_end(self.verdict[: preset.observations].copy(), self.extras)
        return super().flat_observation()

    def observation(self) -> dict[str, Floats]:
        return {"observations": self.flat_observation()}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_addresses"}


def find_preset(controller: str, name: str | None) -> Preset | None:
    """A baseline's gain-tuning preset."""
    presets = PRESETS.get(str(controller).lower(), {})
    if name is not None and name.lower() not in presets:
        raise unknown(f"gain-tuning preset of {controller}", name, presets)
    return None if name is None else presets[name.lower()]


def _dials(controller: Controller, ranges: Ranges | None) -> list[GainRange]:
    """Every element of the named gains, or of all that `mjquad tune` searches. A positive range is logarithmic."""
    declared, dials = controller.declared, []
    if ranges is None:
        ranges = {name: (gain.low, gain.high) for name, gain in declared.items() if gain.low is not None}
    for name, bounds in ranges.items():
        if name not in declared:
            raise unknown("gain", name, declared)
        size = np.size(declared[name].default)
        try:
            low, high = (np.broadcast_to(np.asarray(bound, float), size).tolist() for bound in bounds)
        except (TypeError, ValueError):
            raise InputError(
                f"ranges[{name!r}] = {bounds!r}: should be (low, high), each 1 or {size} numbers"
            ) from None
        if not all(-math.inf < a <= b < math.inf for a, b in zip(low, high, strict=True)):
            raise InputError(f"ranges[{name!r}] = {bounds!r}: should be finite, with low at most high")
        dials += [GainRange(name, index, low[index], high[index], low[index] > 0) for index in range(size)]
    if not 1 <= len(dials) <= MAX_RANGES:
        raise InputError(f"an action sets 1 to {MAX_RANGES} gains, and these ranges have {len(dials)}")
    return dials
