"""Any controller as `policy(time_step) -> action`, for flying through `env.step`."""

import pickle
from collections.abc import Mapping
from typing import Any

import numpy as np

from mjquad.compiled.jit import kernel
from mjquad.compiled.records import Floats, view
from mjquad.compiled.vectors import MAX_ROTORS, STOPPED, norm, resized
from mjquad.control.actions import ROTORS, WRENCH, to_action, to_command, wrench_of
from mjquad.control.baseline import run_law
from mjquad.control.controller import Controller, ControllerLike, Instance, load_controller
from mjquad.control.gains import GainsLike
from mjquad.errors import InputError
from mjquad.physics.state import FLYING
from mjquad.sim.compiled_task import TaskParams, compile_task
from mjquad.sim.simulation import LIVE
from mjquad.sim.step import Episode
from mjquad.tasks.references import Target
from mjquad.tasks.sensors import Observation
from mjquad.tasks.spec import ACTION_MODES

_MOMENT = [Episode.fields[name].start for name in ("seed", "number", "step")]
_BOUND = ("vehicle", "payload", "plant", "control_rate", "action_mode", "reference", "start_position", "duration")
_CURE = "make a policy for each environment, with mjquad.policy(controller, env)"


@kernel
def _act(
    params: Floats,
    preview: Floats,
    seen: Floats,
    law: int,
    gains: Floats,
    memory: Floats,
    mode: int,
    wanted_mode: int,
    values: Floats,
) -> None:
    """Replaces `values`, a Python controller's output if there is no `law`, with the action at `wanted_mode`."""
    nominal, observation = view(params, TaskParams).nominal, view(seen, Observation)
    output = run_law(law, gains, memory, nominal, observation, preview) if law else resized(values, STOPPED)
    action = to_action(nominal, mode, output)
    if mode != wanted_mode:
        action = to_command(nominal, mode, action, observation.angular_velocity)
        if wanted_mode == WRENCH and not nominal.ideal:
            action = to_action(nominal, WRENCH, wrench_of(nominal, action))
    for index in range(MAX_ROTORS):
        values[index] = action[index]


@kernel
def _shows(seen: Floats, row: Floats, may_be_moved: bool) -> bool:
    """Whether an observation shows this target, to single precision. If it `may_be_moved`, only its motion counts."""
    observation, target = view(seen, Observation), view(row, Target)
    gap = norm(observation.target_velocity - target.velocity) + norm(
        observation.target_acceleration - target.acceleration
    )
    if not may_be_moved:
        gap += norm(observation.target_position - target.position) + abs(observation.target_yaw - target.attitude.z)
    return gap <= 1e-5 * (1.0 + norm(target.position) + norm(target.velocity) + norm(target.acceleration))


class Policy:
    """Call it once for each time step. It starts afresh at the first of an episode.

    It keeps time by the environment that it was made for. It follows into another only if that has the
    same vehicle, rate, action and reference.
    """

    def __init__(self, controller: Controller, episode: Episode) -> None:
        task = controller.task
        self._modes = ACTION_MODES.index(controller.action), ACTION_MODES.index(task.action_mode)
        reachable = (WRENCH,) if task.plant == "ideal" else (ROTORS, WRENCH)
        if self._modes[1] not in (self._modes[0], *reachable):
            raise InputError(
                f"{controller.name} commands {controller.action}, which an environment with action={task.action_mode}"
                f" cannot carry; load it with action={controller.action}"
            )
        self.controller, self._compiled, self._observation = controller, compile_task(task), Observation().buffer
        self._law = controller.law
        self._episode, self._size = episode, task.action_size(task.action_mode)
        self._instance: Instance | None = None
        self._moment = _moment_of(episode)  # when it last looked
        self._calls = -1  # in this episode; −1 before any
        self._step, self._counts = 0, False  # the next step, and whether the caller marks the start of episodes

    def reset(self) -> None:
        """Starts an episode. This is needed only in an environment that it cannot see, as in another process."""
        self._moment, self._counts = _moment_of(self._episode), True
        self._start(0)

    def _start(self, step: int) -> None:
        self._instance = self.controller.instance()
        self._step, self._calls = step, 0

    def __call__(self, time_step: Any) -> Floats:
        if time_step.first():
            self._calls = -1
        return self.act(time_step.observation)

    def act(self, observation: Mapping[str, Floats] | Floats) -> Floats:
        """The action for an observation, named or flat."""
        compiled, seen = self._compiled, self._observation
        try:
            if isinstance(observation, Mapping) and "observations" not in observation:
                for name, span in compiled.spans.items():
                    seen[span] = observation[name]
            else:
                flat = observation["observations"] if isinstance(observation, Mapping) else observation
                seen[compiled.flat_index] = flat
        except (KeyError, ValueError):
            raise InputError(f"this is not an observation of {compiled.task.name}; {_CURE}") from None
        own = self._keep_time(seen)
        preview, values = compiled.targets[min(self._step, compiled.task.steps)], np.zeros(MAX_ROTORS)
        if not _shows(seen, preview, own):
            raise InputError(
                f"the observed target is not that of {compiled.task.name} at step {self._step}, which this policy"
                f" follows; {_CURE}"
            )
        instance = self._instance
        assert instance
        with self.controller.scope():
            output = instance.output(lambda: compiled.named(seen))
        values[: len(output)] = output
        _act(compiled.params.buffer, preview, seen, self._law, instance.gains, instance.memory, *self._modes, values)
        self._step, self._calls = self._step + 1, self._calls + 1
        return values[: self._size]

    def _keep_time(self, seen: Floats) -> bool:
        """Finds the step of this observation, and starts afresh if need be. False if its environment is not known."""
        before, self._moment = self._moment, _moment_of(self._episode)
        moved = self._moment != before and self._episode.status == FLYING
        if not moved and not self._is_of(seen, self._episode):
            if not self._follow(seen):
                self._count()
                return False
            self._moment = _moment_of(self._episode)
            before = (*self._moment[:2], 0) if self._moment[2] == self._step else ()
        step = self._moment[2]
        if self._calls < 0 or self._moment[:2] != before[:2] or step < before[2] or step == 0 < self._calls:
            self._start(step)
        self._step = step
        return True

    def _is_of(self, seen: Floats, episode: Episode) -> bool:
        index = self._compiled.flat_index
        return np.allclose(seen[index], episode.observation.buffer[index], 1e-6, 1e-9)

    def _follow(self, seen: Floats) -> bool:
        """Turns to the environment of this process that shows `seen`, if there is one."""
        own, others = self._compiled.task, [each for each in list(LIVE) if self._is_of(seen, each.episode)]
        for other in others:
            if not (differing := [name for name in _BOUND if getattr(other.task, name) != getattr(own, name)]):
                self._episode = other.episode
                return True
        if others:
            raise InputError(f"this policy was made for an environment with another {differing[0]}; {_CURE}")
        return False

    def _count(self) -> None:
        if self._calls < 0 or self._step >= self._compiled.task.steps:
            self._start(0)
        elif not self._counts:
            raise InputError(
                f"this observation is from an environment that the policy cannot see; {_CURE}, or call policy.reset()"
                " at the start of each episode"
            )

    def __getstate__(self) -> dict[str, Any]:
        """A user's class goes by value, as another process cannot import it."""
        own = {"controller": self.controller.dumps((self.controller, self._instance)), "_instance": None}
        return vars(self) | own | {"_law": 0, "_counts": True, "_moment": _moment_of(self._episode)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.controller, self._instance = pickle.loads(state["controller"])
        self._law = self.controller.law


def _moment_of(episode: Episode) -> tuple[int, ...]:
    """Its seed, number and step."""
    words = episode.buffer.view(np.int64)
    return tuple([words.item(index) for index in _MOMENT])


def policy(controller: ControllerLike, env: Any, gains: GainsLike = None) -> Policy:
    """A baseline, a learner or a user's controller as a policy for an environment from `mjquad.load`.

    For a Gymnasium environment, call its `act(observation)`.
    """
    if hasattr(env, "num_envs"):
        raise InputError("a policy flies one environment, and this is a batch")
    if hasattr(env, "unwrapped"):
        return Policy(load_controller(controller, env.unwrapped.task, gains), env.unwrapped.simulation.episode)
    return Policy(load_controller(controller, env.task.spec, gains), env.task.simulation.episode)
