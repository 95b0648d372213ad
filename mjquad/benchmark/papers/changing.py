"""The test that the papers lack: a plant that changes in flight, where adapting should pay if it ever does.

The fixed law's `changing` preset is tuned on that very task, and the learner's is then trained around it.
"""

from typing import NamedTuple

from mjquad.benchmark.papers.study import PAPER, TUNED, Arm, Claim, Experiment, Measure
from mjquad.tasks.catalogue import load_task

PRESET = "changing"


class Changing(NamedTuple):
    """A fixed law, the learner that adapts it, and a task with its overrides, of which each seed draws the change."""

    title: str
    fixed: str
    learner: str
    task: str
    overrides: dict[str, object]

    @property
    def keys(self) -> list[str]:
        """For a command line."""
        return [f"task={self.task}", *(f"{key}={value}".replace(" ", "") for key, value in self.overrides.items())]

    def experiment(self) -> Experiment:
        """With the paper's own controllers, and with each at its best."""
        names = self.fixed, self.learner
        contenders = {name: {PAPER: Arm(name, [PAPER]), TUNED: Arm(name, [PRESET])} for name in names}
        score = Measure(
            "score", lambda run: run.score, {}, [Claim(self.learner, self.fixed, headline=True)], higher=True
        )
        return Experiment(self.title, load_task(self.task, self.overrides), contenders, [score], every_network=False)


_ROTORS = {"change.thrust": [-0.5, 0.0], "change.onset": [1.5, 3.0], "change.duration": 0.1}
_MASS = {"duration": 20, "change.mass": [-0.3, 0.5], "change.onset": [5, 10], "change.duration": 0.1}
_LOAD = {"duration": 30, "start.position": [6, 6, 10], "reference.times": [1], "reference.points": [[6, 6, 10]]}
_LOAD |= {"change.payload_mass": [-0.5, 3.0], "change.onset": 3, "change.duration": 1}
CHANGING = {
    "adrc": Changing("Rotors weaken", "adrc", "ddpg_adrc", "attitude", dict(_ROTORS)),
    "bsm": Changing("Mass changes", "pid_bsm", "hpr_ddpg_bsm", "spiral", dict(_MASS)),
    "slung": Changing("Load changes", "swing_pid", "swing_adam", "slung_turbulence", dict(_LOAD)),
}
