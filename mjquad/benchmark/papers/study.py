"""What a paper declares: its experiments, the numbers that it prints, its claims and its figures."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from mjquad.compiled.records import Floats
from mjquad.control.controller import Controller, load_controller
from mjquad.sim.run import Run
from mjquad.tasks.spec import Task

PAPER, TUNED = "paper", "tuned"  # the settings in which a controller flies
CONSTANT = "constant"  # the preset of the best constant gains in the learner's range
CONTROL = "best constant"  # and its label
CONSTANT_SETTLE, CONTROL_SETTLE = "constant_settle", "best constant, settling"  # the same, for a settling time
# The gust as printed: seeds do not move or turn it.
PRINTED_GUST = {"disturbances.gust.onset_spread": 0.0, "disturbances.gust.any_direction": False}
Series = Mapping[str, Floats]


class Arm(NamedTuple):
    """A baseline with a preset (None for the task's tuned one), or with one weights file for each training seed."""

    controller: str
    gains: Sequence[str | None] = (None,)
    changes: Mapping[str, float] = {}

    def load(self, task: Task) -> list[Controller]:
        return [load_controller(self.controller, task, gains).with_gains(self.changes) for gains in self.gains]


Contenders = Mapping[str, Mapping[str, Arm]]  # by label, then by setting


def both_ways(controller: str) -> dict[str, Arm]:
    return {PAPER: Arm(controller, [PAPER]), TUNED: Arm(controller)}


def control(controller: str, label: str = CONTROL, preset: str = CONSTANT) -> Contenders:
    return {label: {PAPER: Arm(controller, [preset])}}


class Claim(NamedTuple):
    """That one contender leads another.

    Attributes:
        lead: the published lead as a fraction, where it does not follow from the measure's published numbers.
        fixed: the fixed-gain contender that stands in for a rival with no tuned setting.
        control: the constant gains to ask the same against, if any.
    """

    better: str
    rival: str
    lead: float | None = None
    fixed: str | None = None
    control: str | None = CONTROL


class Measure(NamedTuple):
    """A number from a flight or a learning curve. Less is better, unless `higher`.

    Attributes:
        of: gives None for a time that never came, which then counts as `horizon`.
        published: by contender.
    """

    name: str
    of: Callable[[Any], float | None]
    published: Mapping[str, float] = {}
    claims: Sequence[Claim] = ()
    horizon: float = float("nan")
    higher: bool = False


def metric(name: str) -> Callable[[Run], float | None]:
    return lambda run: run.metrics[name]


@dataclasses.dataclass(frozen=True, eq=False)
class Experiment:
    """`series` gives what figures draw from a flight."""

    name: str
    task: Task
    contenders: Contenders
    measures: Sequence[Measure]
    series: Callable[[Run], Series] = lambda run: {}


class Panel(NamedTuple):
    """One series of an experiment against time, for every contender in the paper's setting.

    Attributes:
        tuned: contenders that are drawn tuned as well.
        without: contenders that are not drawn.
    """

    experiment: str
    series: str
    window: tuple[float, float] | None = None
    tuned: Sequence[str] = ()
    without: Sequence[str] = ()


class Curve(NamedTuple):
    """One training seed, round by round."""

    episodes: Floats
    training_return: Floats
    score: Floats
    validation: float  # the final network's score on MuJoCo


@dataclasses.dataclass(frozen=True)
class Study:
    """One paper.

    Attributes:
        panels: the rows of its figure.
        curves: each learner's training seeds, which `training` measures.
        notes: on what was left out.
    """

    title: str
    experiments: Sequence[Experiment]
    panels: Sequence[Sequence[Panel]]
    curves: Mapping[str, Sequence[Curve]] = dataclasses.field(default_factory=dict)
    training: Sequence[Measure] = ()
    notes: Sequence[str] = ()
