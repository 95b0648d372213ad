"""The flights that a DDPG learner trains on, and the return of any controller under its reward. It needs no torch."""

from collections.abc import Iterable, Sequence

import numpy as np

from mjquad.control.controller import CompiledController
from mjquad.envs.gain_tuning_core import GainTuner, TunedSimulation, gain_tuner
from mjquad.learning.rl.learner import Plan
from mjquad.learning.rl.settings import TASK, DdpgSettings
from mjquad.learning.tuning.search import MARGIN, with_margin
from mjquad.physics.state import OK
from mjquad.sim.engines import make_engine
from mjquad.tasks.catalogue import load_task
from mjquad.tasks.spec import Task

WRAPPED = {"ddpg_adrc": "adrc", "ddpg_bsm": "pid_bsm", "hpr_ddpg_bsm": "pid_bsm"}
_MISMATCH = {"mass": 0.5, "thrust": 0.5, "inertia": 1.0, "motor_lag": 1.0, "drag": 1.0}  # times `settings.mismatch`


def randomised(task: Task, amount: float) -> Task:
    """With the delay that tuned gains must bear, and with mismatch wherever the task has none."""
    lacking = {f"mismatch.{name}": share * amount for name, share in _MISMATCH.items() if not dict(task.mismatch)[name]}
    return load_task(with_margin(task, MARGIN), lacking)


class Scenarios:
    """Each task of a plan as it is and then, if the settings ask for that, on randomised plants.

    Attributes:
        tuners: one for each. They share the gains that the first task would fly.
        plain: how many come before the randomised ones.
    """

    def __init__(self, plan: Plan) -> None:
        settings = plan.settings
        assert isinstance(settings, DdpgSettings)
        self._plan, self._scores, self.plain = plan, settings.preset == TASK, len(plan.tasks)
        tasks = [*plan.tasks, *(randomised(task, settings.mismatch) for task in plan.tasks if settings.mismatch)]
        wrapped, reach = WRAPPED[plan.controller], settings.reach
        gains = gain_tuner(tasks[0], wrapped, settings.preset, plan.gains).controller.gains
        self.tuners = [gain_tuner(task, wrapped, settings.preset, gains, reach=reach) for task in tasks]
        self.gains = gains | {"period": settings.period, "reach": reach}
        self._engines = [make_engine(plan.engine_for(tuner.task), tuner.task) for tuner in self.tuners]

    def simulation(self, index: int) -> TunedSimulation:
        """A new one of a scenario, with an engine of its own."""
        tuner = self.tuners[index]
        return TunedSimulation(tuner, make_engine(self._plan.engine_for(tuner.task), tuner.task))

    def worth(self, index: int, earned: float) -> float:
        """An episode's return. The task's reward is given as a score, so that long tasks count no more."""
        return 1000.0 * earned / self.tuners[index].task.steps if self._scores else earned

    def mean_return(self, controller: CompiledController, seeds: Sequence[int], every: bool = False) -> float:
        """Of a learned or a fixed controller, without exploration, on the plain scenarios or on `every` one."""
        chosen = range(len(self.tuners) if every else self.plain)
        return float(np.mean([value for index in chosen for value in self._returns(controller, index, seeds)]))

    def _returns(self, controller: CompiledController, index: int, seeds: Sequence[int]) -> Iterable[float]:
        tuner = self.tuners[index]
        simulation = TunedSimulation(GainTuner(controller.for_task(tuner.task), tuner.preset, []), self._engines[index])
        for seed in seeds:
            simulation.reset(seed)
            earned, status = simulation.hold([], tuner.task.steps)
            yield 0.0 if self._scores and status > OK else self.worth(index, earned)
