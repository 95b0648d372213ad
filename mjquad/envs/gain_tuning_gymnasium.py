"""Gain tuning as a Gymnasium environment, on either engine."""

from mjquad.control.gains import GainsLike
from mjquad.envs.gain_tuning_core import Ranges, TunedSimulation, gain_tuner
from mjquad.envs.gymnasium_env import QuadrotorEnv
from mjquad.physics.state import Engine
from mjquad.sim.simulation import Simulation
from mjquad.tasks.catalogue import Overrides, TaskLike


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
        self.tuner = gain_tuner(task, controller, preset, gains, ranges, overrides)
        super().__init__(self.tuner.task, engine, render_mode=render_mode)
        if self.tuner.preset:
            self.observation_slices = {}

    def _simulate(self, engine: Engine) -> Simulation:
        return TunedSimulation(self.tuner, engine)
