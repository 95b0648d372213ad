"""Gain tuning as a dm_control environment."""

from mjquad.control.gains import GainsLike
from mjquad.envs.control_suite import Physics, QuadrotorTask, Seed
from mjquad.envs.gain_tuning_core import GainTuner, Ranges, TunedSimulation, gain_tuner
from mjquad.envs.gl import control
from mjquad.physics.state import Engine
from mjquad.sim.simulation import Simulation
from mjquad.tasks.catalogue import Overrides, TaskLike


class GainTuningTask(QuadrotorTask):
    """`tuner.dials` says which gain each element of the action sets, and over what range."""

    def __init__(self, tuner: GainTuner, physics: Physics, random: Seed) -> None:
        self.tuner = tuner
        super().__init__(tuner.task, physics, random)

    def _simulate(self, engine: Engine) -> Simulation:
        return TunedSimulation(self.tuner, engine)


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
            "paper" or "plain" for `pid_bsm`. "task" is either's observation with the task's reward, around the tuned
            gains. Without a preset all are the task's, with the ranges that tuning searches.
        gains: a preset or a file, for the gains that the action leaves alone.
        ranges: the gains to set, as {name: (low, high)}, in place of the preset's.
        seed: decides every episode; a fresh one unless given.
        overrides: task fields to change, by dotted name.
    """
    tuner = gain_tuner(task, controller, preset, gains, ranges, overrides)
    physics = Physics.of(tuner.task)
    return control.Environment(
        physics, GainTuningTask(tuner, physics, seed), n_sub_steps=tuner.task.substeps, legacy_step=False
    )
