"""Any controller as `policy(time_step) -> action`, for flying through `env.step`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mjquad.baselines.baseline import Baseline
from mjquad.baselines.controller import Controller, ControllerLike, load_controller
from mjquad.baselines.gains import GainsLike
from mjquad.compiled.jit import call, kernel
from mjquad.compiled.records import Floats, view
from mjquad.compiled.vectors import IDLE, four
from mjquad.errors import InputError
from mjquad.model.mixer import four_numbers
from mjquad.tasks.actions import ROTORS, WRENCH, to_action, to_command, wrench_of
from mjquad.tasks.course import Setup, course_of
from mjquad.tasks.episode import Episode
from mjquad.tasks.sensors import Observation
from mjquad.tasks.spec import LEVELS


@kernel
def _act(
    setup: Floats,
    preview: Floats,
    seen: Floats,
    law: int,
    gains: Floats,
    memory: Floats,
    level: int,
    wanted_level: int,
    values: Floats,
) -> None:
    """Replaces `values`, a Python controller's output if there is no `law`, with the action at `wanted_level`."""
    nominal, observation = view(setup, Setup).nominal, view(seen, Observation)
    output = four(values)
    if law:
        output = call(law, (gains, memory, nominal, observation, preview), IDLE)
    action = to_action(nominal, level, output)
    if level != wanted_level:
        action = to_command(nominal, level, action, observation.angular_velocity)
        if wanted_level == WRENCH and not nominal.ideal:
            action = to_action(nominal, WRENCH, wrench_of(nominal, action))
    values[0], values[1], values[2], values[3] = action


class Policy:
    """Call it once for each time step. It starts afresh at the first of an episode."""

    def __init__(self, controller: Controller, episode: Episode | None = None) -> None:
        task, source = controller.task, controller.source
        self._levels = LEVELS.index(controller.action), LEVELS.index(task.level)
        reachable = (WRENCH,) if task.plant == "ideal" else (ROTORS, WRENCH)
        if self._levels[1] not in (self._levels[0], *reachable):
            raise InputError(
                f"{controller.name} commands {controller.action}, which an environment with action={task.level} cannot"
                f" carry; load it with action={controller.action}"
            )
        self.controller, self._course, self._observation = controller, course_of(task), Observation().buffer
        self._law = source.address if isinstance(source, Baseline) else 0
        self._step, self._episode = -1, episode

    def reset(self) -> None:
        self._gains, memory = self.controller.buffers
        self.memory, self._instance, self._step = memory.copy(), self.controller.instance(), 0

    def __call__(self, time_step: Any) -> Floats:
        if time_step.first():
            self.reset()
        return self.act(time_step.observation)

    def act(self, observation: Mapping[str, Floats] | Floats) -> Floats:
        """The action for an observation, named or flat. For a Gymnasium environment it sees when to start afresh."""
        if self._step < 0 or (self._episode is not None and self._episode.step == 0):
            self.reset()
        course, seen = self._course, self._observation
        if isinstance(observation, Mapping) and "observations" not in observation:
            for name, span in course.spans.items():
                seen[span] = observation[name]
        else:
            seen[course.flat_index] = observation["observations"] if isinstance(observation, Mapping) else observation
        values = np.zeros(4)
        if self._instance is not None:
            values = four_numbers(self._instance(course.named(seen)), f"the output of {self.controller.name}")
        preview = course.targets[min(self._step, course.task.steps)]
        _act(course.setup.buffer, preview, seen, self._law, self._gains, self.memory, *self._levels, values)
        self._step += 1
        return values

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_law": 0}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if isinstance(self.controller.source, Baseline):
            self._law = self.controller.source.address


def policy(controller: ControllerLike, env: Any, gains: GainsLike = None) -> Policy:
    """A baseline, a learner or a user's controller as a policy for an environment from `mjquad.load`.

    For a Gymnasium environment, call its `act(observation)`.
    """
    if hasattr(env, "num_envs"):
        raise InputError("a policy flies one environment, and this is a batch")
    if hasattr(env, "unwrapped"):
        return Policy(load_controller(controller, env.unwrapped.task, gains), env.unwrapped.simulation.episode)
    return Policy(load_controller(controller, env.task.spec, gains))
