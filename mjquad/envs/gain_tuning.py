"""Gain tuning as a dm_control environment."""

from typing import Any

import numpy as np
from dm_env import specs

from mjquad.compiled.records import Floats
from mjquad.control.gains import GainsLike
from mjquad.envs.control_suite import Physics, QuadrotorTask, Seed
from mjquad.envs.gain_tuning_core import GainTuner, Ranges
from mjquad.envs.gl import control
from mjquad.tasks.catalogue import Overrides, TaskLike


class GainTuningTask(QuadrotorTask):
    """`tuner.dials` says which gain each element of the action sets, and over what range."""

    def __init__(self, tuner: GainTuner, physics: Physics, random: Seed) -> None:
        super().__init__(tuner.task, physics, random)
        self.tuner = tuner
        self._assess()

    def _assess(self) -> None:
        self._seen, self._reward, self._failed = self.tuner.assess(self.simulation)

    def initialize_episode(self, physics: Physics) -> None:
        super().initialize_episode(physics)
        self.tuner.reset()
        self._assess()

    def before_step(self, action: Any, physics: Physics) -> None:
        super().before_step(self.tuner.command(self.simulation, action), physics)

    def after_step(self, physics: Physics) -> None:
        super().after_step(physics)
        self._assess()

    def get_observation(self, physics: Physics) -> dict[str, Floats]:
        return {"observations": self._seen}

    def get_reward(self, physics: Physics) -> float:
        return self._reward

    def get_termination(self, physics: Physics) -> float | None:
        return 0.0 if self._failed else super().get_termination(physics)

    def action_spec(self, physics: Physics) -> specs.BoundedArray:
        ones = np.ones(len(self.tuner.dials))
        return specs.BoundedArray(ones.shape, float, -ones, ones, name="gains")


def load_gain_tuning(
    task: TaskLike,
    controller: str,
    preset: str | None = None,
    *,
    gains: GainsLike = None,
    ranges: Ranges | None = None,
    seed: Seed = None,
    overrides: Overrides | None = None,
) -> control.Environment:
    """A baseline flying a task, as a `dm_control.rl.control.Environment` whose action, in [−1, 1], sets its gains.

    Args:
        task: a task's name, or a TOML file.
        controller: a classical baseline's name.
        preset: a paper's observation, action range, reward and termination: "paper" or "all_channels" for `adrc`,
            "paper" or "plain" for `pid_bsm`. Without one they are the task's, with the ranges that tuning searches.
        gains: a preset or a file, for the gains that the action leaves alone.
        ranges: the gains to set, as {name: (low, high)}, in place of the preset's.
        seed: decides every episode; a fresh one unless given.
        overrides: task fields to change, by dotted name.
    """
    tuner = GainTuner(task, controller, preset, gains, ranges, overrides)
    physics = Physics.of(tuner.task)
    return control.Environment(
        physics, GainTuningTask(tuner, physics, seed), n_sub_steps=tuner.task.substeps, legacy_step=False
    )
