"""What tuning minimises, and the episodes that measure it."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from mjquad.control.controller import ControllerLike, load_controller
from mjquad.errors import BadOutput, InputError, unknown
from mjquad.sim.flight import Flight
from mjquad.sim.run import Run
from mjquad.tasks.metrics import METRICS, metrics_of
from mjquad.tasks.spec import Task

# Each tier of loss is worse than any in the tier below, and still slopes toward it.
OVER_LIMIT, _NEVER, _FAILED = 1e6, 2e6, 3e6


@dataclasses.dataclass(frozen=True)
class Objective:
    """The score, to be raised, or a metric, to be lowered, with other metrics held under `limits`.

    The score charges for chatter. A metric does not, so `command_rate` is then limited too, unless `limits` names it,
    to the rate that would halve the task's reward.
    """

    name: str = "score"
    limits: Mapping[str, float] = dataclasses.field(default_factory=dict)

    def check(self, task: Task) -> None:
        """Refuses a metric that the task does not have."""
        for name in self.limits if self.name == "score" else [*self.limits, self.name]:
            if name not in metrics_of(task):
                raise InputError(f"on {task.name}: {unknown('metric', name, metrics_of(task))}")

    def loss(self, run: Run) -> float:
        """Minus the score, or the metric; over 1e6 if the episode breaks a limit, never settles or fails."""
        limits, slope = dict(self.limits), 1000.0 * (1.0 - float(run.signals["reward"].sum()) / run.task.steps)
        if self.name != "score" and run.task.reward.command_rate:
            limits.setdefault("command_rate", run.task.reward.command_rate)
        if run.status != "ok":
            return _FAILED + slope
        values = {name: METRICS[name].measure(run.trace) for name in {self.name, *limits} - {"score"}}
        measured = {name: value for name, value in values.items() if value is not None}
        if len(measured) < len(values):
            return _NEVER + slope
        if excess := sum(max(0.0, measured[name] / limit - 1.0) for name, limit in limits.items()):
            return OVER_LIMIT + min(excess, 1e3)
        return -run.score if self.name == "score" else measured[self.name] * (1 + 1e-9 * slope)  # the score breaks ties


class Trial(NamedTuple):
    """One set of gains on some episodes. It can be sent to another process."""

    controller: ControllerLike
    gains: Mapping[str, Any]
    episodes: Sequence[tuple[Task, str, int]]  # task, engine, seed
    objective: Objective


def fly_trial(trial: Trial) -> Iterator[Run]:
    """Yields each episode's run in turn, as a trial may have hundreds."""
    for task, engine, seed in trial.episodes:
        flight = Flight(load_controller(trial.controller, task, "default").with_gains(trial.gains), seed, engine)
        flight.advance()
        yield flight.result()


def trial_loss(trial: Trial) -> float:
    """The mean loss over the trial's episodes. A controller that outputs NaN counts as a crash."""
    try:
        return sum(map(trial.objective.loss, fly_trial(trial))) / len(trial.episodes)
    except BadOutput as error:
        if str(error).startswith(("hooks.", "info.log")):  # no gains would mend that
            raise
        return _FAILED + 1000.0
