"""A baseline whose gains an agent sets at every step: what both forms of gain-tuning environment are made of."""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numba import types

from mjquad.compiled.jit import call, callback, kernel
from mjquad.compiled.records import Floats, Record, view
from mjquad.compiled.vectors import IDLE
from mjquad.control.actions import Nominal, to_action
from mjquad.control.baseline import Baseline
from mjquad.control.controller import Controller, load_controller
from mjquad.control.gains import GainsLike
from mjquad.control.scheduling import MAX_RANGES, GainRange, Schedule, schedule_of, turn
from mjquad.envs.gain_tuning_presets import PRESETS, Preset, Verdict
from mjquad.errors import BadOutput, InputError, unknown
from mjquad.physics.state import OK
from mjquad.sim.compiled_task import TaskParams
from mjquad.sim.simulation import Simulation
from mjquad.sim.step import Episode
from mjquad.tasks.catalogue import Overrides, TaskLike, load_task
from mjquad.tasks.spec import ACTION_MODES

Ranges = Mapping[str, tuple[Any, Any]]
_REWARD = Verdict.fields["reward"].start


@kernel
def _command(
    constants: Floats,
    targets: Floats,
    state: Floats,
    law: int,
    level: int,
    schedule: Floats,
    gains: Floats,
    memory: Floats,
    action: Floats,
    command: Floats,
) -> bool:
    """Writes the law's output, scaled to [−1, 1], to `command`. Does nothing, and says so, for an action not finite."""
    for index in range(len(action)):
        if not math.isfinite(action[index]):
            return False
    nominal, episode = view(constants, TaskParams).nominal, view(state, Episode)
    turn(view(schedule, Schedule), action, len(action), gains)
    output = call(law, (gains, memory, nominal, episode.observation, targets[episode.step]), IDLE)
    command[0], command[1], command[2], command[3] = to_action(nominal, level, output)
    return True


@kernel
def _assess(constants: Floats, state: Floats, assess: int, memory: Floats, result: Floats) -> bool:
    episode, verdict = view(state, Episode), view(result, Verdict)
    verdict.reward, verdict.failed = episode.reward, episode.status > OK
    if assess:
        call(assess, (memory, view(constants, TaskParams).nominal, episode, verdict), None)
    return verdict.failed != 0


@functools.cache
def _compile(assess: Callable[..., None], memory: type[Record]) -> Any:
    return callback(assess, types.none(*(kind.numba_type for kind in (memory, Nominal, Episode, Verdict))))


class GainTuner:
    """Stands between an agent and a `Simulation` of `task`. See `load_gain_tuning` for the arguments.

    Attributes:
        dials: what each element of the action sets.
        controller: the baseline, with the gains that the action leaves alone.
    """

    def __init__(
        self,
        task: TaskLike,
        controller: str,
        preset: str | None,
        gains: GainsLike,
        ranges: Ranges | None,
        overrides: Overrides | None,
    ) -> None:
        self.preset = chosen = _find_preset(controller, preset)
        horizon = {"duration": chosen.duration} if chosen and chosen.duration else {}
        resolved = load_task(task, horizon | dict(overrides or {}))
        self.controller = load_controller(controller, resolved, chosen.gains if chosen and gains is None else gains)
        source = self.controller.source
        if not isinstance(source, Baseline) or source.learned:
            raise InputError(f"gain tuning wraps a classical baseline, and {self.controller.name} is not one")
        self.task, self._source = load_task(resolved, {"action": source.action}), source
        own = chosen and ranges is None
        self.dials = list(chosen.dials(self.gains_record())) if chosen and own else _dials(self.controller, ranges)
        self._schedule, self._level = schedule_of(source.gains, self.dials).buffer, ACTION_MODES.index(source.action)
        self._command, self._verdict = np.zeros(4), Verdict().buffer
        self.reset()

    def gains_record(self) -> Record:
        return self._source.gains(self.controller.buffers[0])

    @functools.cached_property
    def _addresses(self) -> tuple[int, int]:
        return self._source.address, _compile(self.preset.assess, self._source.memory).address if self.preset else 0

    def reset(self) -> None:
        self.gains, self.memory = (buffer.copy() for buffer in self.controller.buffers)

    def command(self, simulation: Simulation, action: Any) -> Floats:
        """Sets the gains from `action`, and returns what the baseline then asks of the task's own environment."""
        constants, targets, state, _ = simulation.arrays
        try:
            values = np.array(action, float)
        except (TypeError, ValueError):
            values = np.empty(0)
        wiring = self._addresses[0], self._level, self._schedule, self.gains, self.memory
        if values.shape != (len(self.dials),) or not _command(
            constants, targets, state, *wiring, values, self._command
        ):
            raise BadOutput(f"an action should be finite, with shape ({len(self.dials)},); got {action!r:.80}")
        return self._command

    def assess(self, simulation: Simulation) -> tuple[Floats, float, bool]:
        """The observation, the reward for the latest step, and whether the flight has failed."""
        constants, _, state, _ = simulation.arrays
        failed = _assess(constants, state, self._addresses[1], self.memory, self._verdict)
        seen = self._verdict[: self.preset.observations].copy() if self.preset else simulation.flat_observation()
        return seen, self._verdict.item(_REWARD), failed

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_addresses"}


def _find_preset(controller: str, name: str | None) -> Preset | None:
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
