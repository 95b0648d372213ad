"""Gain tuning as a Gymnasium environment, on either engine."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box

from mjquad.compiled.records import Floats
from mjquad.control.gains import GainsLike
from mjquad.envs.gain_tuning_core import GainTuner, Ranges
from mjquad.envs.gymnasium_env import QuadrotorEnv
from mjquad.physics.state import CRASHED, FLYING
from mjquad.tasks.catalogue import Overrides, TaskLike
from mjquad.tasks.termination import Cause


class GainTuningEnv(QuadrotorEnv):
    """Takes the arguments of `mjquad.load_gain_tuning` but for the seed, and `engine` and `render_mode`."""

    def __init__(
        self,
        task: TaskLike,
        controller: str,
        preset: str | None = None,
        *,
        gains: GainsLike = None,
        ranges: Ranges | None = None,
        overrides: Overrides | None = None,
        engine: str = "mujoco",
        render_mode: str | None = None,
    ) -> None:
        self.tuner = GainTuner(task, controller, preset, gains, ranges, overrides)
        super().__init__(self.tuner.task, engine, render_mode=render_mode)
        self.action_space = Box(-1.0, 1.0, (len(self.tuner.dials),), np.float32)
        if self.tuner.preset:
            bound = float(np.finfo(np.float32).max)
            self.observation_space = Box(-bound, bound, (self.tuner.preset.observations,), np.float64)
            self.observation_slices = {}

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Floats, dict[str, Any]]:
        super().reset(seed=seed, options=options)
        self.tuner.reset()
        return self.tuner.assess(self.simulation)[0], {}

    def step(self, action: Any) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        simulation = self.simulation
        status = simulation.step(self.tuner.command(simulation, action))
        seen, reward, failed = self.tuner.assess(simulation)
        if status == FLYING and not failed:
            return seen, reward, False, False, {}
        if failed and status < CRASHED:  # by the preset's own limits
            simulation.episode.status, simulation.episode.cause = CRASHED, Cause.PRESET_LIMIT
        return seen, reward, failed, not failed, self._ending()
