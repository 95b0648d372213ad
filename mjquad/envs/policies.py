"""Any controller as `policy(time_step) -> action`, for flying through `env.step`."""

import pickle
from collections.abc import Mapping
from typing import Any

import numpy as np

from mjquad.compiled.jit import kernel
from mjquad.compiled.records import Floats, view
from mjquad.compiled.vectors import MAX_ROTORS, STOPPED, norm, resized
from mjquad.control.baseline import run_law
from mjquad.control.controller import Controller, ControllerLike, Instance, load_controller
from mjquad.control.gains import GainsLike
from mjquad.control.inner_loops import Integrals
from mjquad.envs.batch_policy import BatchPolicy
from mjquad.envs.carrying import carried, modes_for, simulation_of
from mjquad.errors import InputError
from mjquad.physics.state import FLYING
from mjquad.sim.compiled_task import TaskParams, compile_task, with_inner_loop
from mjquad.sim.extensions import slices_of
from mjquad.sim.simulation import LIVE, Simulation
from mjquad.sim.step import Episode
from mjquad.tasks.references import Target
from mjquad.tasks.sensors import Observation

_MOMENT = [Episode.fields[name].start for name in ("seed", "number", "step")]
_BOUND = (
    "vehicle",
    "payload",
    "plant",
    "control_rate",
    "action_mode",
    "reference",
    "start_position",
    "duration",
    "ranges",
)
_CURE = "make a policy for each environment, with mjquad.policy(controller, env)"


@kernel
def _act(
    params: Floats,
    preview: Floats,
    seen: Floats,
    law: int,
    gains: Floats,
    memory: Floats,
    integrals: Floats,
    modes: tuple[int, int],
    values: Floats,
) -> None:
    """Replaces `values`, a Python controller's output if there is no `law`, with the environment's action."""
    nominal, observation = view(params, TaskParams).nominal, view(seen, Observation)
    output = run_law(law, gains, memory, nominal, observation, preview) if law else resized(values, STOPPED)
    action = carried(nominal, modes, output, observation, view(integrals, Integrals))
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

    def __init__(self, controller: Controller, simulation: Simulation) -> None:
        task, episode = controller.task, simulation.episode
        if controller.law or hasattr(controller.source, "action"):
            modes_for(controller, controller.action)
        self.controller, self._compiled, self._observation = controller, compile_task(task), Observation().buffer
        self._law, self._shapes = controller.law, simulation.observation_shapes()
        self._slices, self._source = slices_of(self._shapes), simulation if task.varies else None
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
        self.close()
        source = self._source or self._compiled
        self._params, self._targets, self._integrals = source.params, source.targets, Integrals().buffer
        flown = self.controller.for_task(self._source.flown) if self._source else self.controller
        self._instance = instance = flown.instance()
        self._modes = modes_for(flown, instance.action)
        if instance.inner_loop and self._modes[0] != self._modes[1]:  # or else the environment's loops fly it
            self._params = with_inner_loop(self._params, instance.inner_loop)
        self._step, self._calls = step, 0

    def close(self) -> None:
        """Calls the `close` of a user's controller, as the start of the next episode would."""
        if self._instance:
            with self.controller.scope():
                self._instance.close()

    def __call__(self, time_step: Any) -> Floats:
        if time_step.first():
            self._calls = -1
        return self.act(time_step.observation)

    def act(self, observation: Any) -> Any:
        """The action for an observation, named or flat."""
        compiled, seen = self._compiled, self._observation
        try:
            if isinstance(observation, Mapping) and "observations" not in observation:
                extras = {name: observation[name] for name in self._shapes if name not in compiled.spans}
                for name, span in compiled.spans.items():
                    seen[span] = observation[name]
            else:
                extras = self._unflatten(
                    observation["observations"] if isinstance(observation, Mapping) else observation
                )
        except (KeyError, ValueError):
            raise InputError(f"this is not an observation of {compiled.task.name}; {_CURE}") from None
        own = self._keep_time(seen)
        preview, values = self._targets[min(self._step, compiled.task.steps)], np.zeros(MAX_ROTORS)
        if not _shows(seen, preview, own):
            raise InputError(
                f"the observed target is not that of {compiled.task.name} at step {self._step}, which this policy"
                f" follows; {_CURE}"
            )
        instance = self._instance
        assert instance
        instance.logbook.step = self._step - 1
        with self.controller.scope():
            output = instance.output(lambda: compiled.named(seen) | extras)
        values[: len(output)] = output
        law = self._law, instance.gains, instance.memory
        _act(self._params.buffer, preview, seen, *law, self._integrals, self._modes, values)
        self._step, self._calls = self._step + 1, self._calls + 1
        return values[: self._size]

    def _unflatten(self, observation: Any) -> dict[str, Floats]:
        """Takes in the sensors' part, and gives the rest by name."""
        index, (*_, last) = self._compiled.flat_index, self._slices.values()
        flat = np.array(observation, float).reshape(last.stop)
        self._observation[index] = flat[: len(index)]
        further = list(self._slices)[len(self._compiled.spans) :]
        return {name: flat[self._slices[name]].reshape(self._shapes[name]) for name in further}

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
                self._episode, self._source = other.episode, self._source and other
                return True
        if others:
            raise InputError(f"this policy was made for an environment with another {differing[0]}; {_CURE}")
        return False

    def _count(self) -> None:
        if self._source:
            raise InputError(f"each episode draws its own task, so the policy must see its environment; {_CURE}")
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


def policy(controller: ControllerLike, env: Any, gains: GainsLike = None) -> Policy | BatchPolicy:
    """A baseline, a learner or a user's controller as a policy for an environment or a batch.

    Call it with a dm_control time step, or call its `act` with a Gymnasium observation or with a batch's.
    """
    simulation = simulation_of(env)
    loaded = load_controller(controller, simulation.task, gains)
    return Policy(loaded, simulation) if isinstance(simulation, Simulation) else BatchPolicy(loaded, simulation)
