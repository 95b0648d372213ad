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
    shown: int = 0  # which of `gains` the figures draw

    def load(self, task: Task) -> list[Controller]:
        """One controller for each of `gains`."""
        return [load_controller(self.controller, task, gains).with_gains(self.changes) for gains in self.gains]


Contenders = Mapping[str, Mapping[str, Arm]]  # by label, then by setting


def both_ways(controller: str) -> dict[str, Arm]:
    """A baseline's two arms: with the paper's gains, and with the tuned ones."""
    return {PAPER: Arm(controller, [PAPER]), TUNED: Arm(controller)}


def control(controller: str, label: str = CONTROL, preset: str = CONSTANT) -> Contenders:
    """The experimental control: a baseline with its best constant gains."""
    return {label: {PAPER: Arm(controller, [preset])}}


class Claim(NamedTuple):
    """A paper's claim that one contender leads another."""

    better: str
    rival: str
    lead: float | None = None  # as published, a fraction; None if it follows from the measure's published numbers
    fixed: str | None = None  # the fixed-gain contender that stands in for a rival with no tuned setting
    control: str | None = CONTROL  # the constant gains to test the same claim against, if any
    headline: bool = False  # whether the manual shows it


class Measure(NamedTuple):
    """A number from a flight or a learning curve. Less is better, unless `higher`."""

    name: str
    of: str | Callable[[Any], float | None]  # a metric's name, or a function; None is a time that never came
    published: Mapping[str, float] = {}  # by contender
    claims: Sequence[Claim] = ()
    horizon: float = float("nan")  # what a time that never came counts as, s
    higher: bool = False


@dataclasses.dataclass(frozen=True, eq=False)
class Experiment:
    """A task, who flies it and what is measured. `series` gives the signals that figures draw from a flight."""

    name: str
    task: Task
    contenders: Contenders
    measures: Sequence[Measure]
    series: Callable[[Run], Series] = lambda run: {}
    every_network: bool = True  # whether a verdict on a learner needs the network of every training seed


class Panel(NamedTuple):
    """One series of an experiment against time, for every contender in the paper's setting."""

    experiment: str
    series: str
    window: tuple[float, float] | None = None  # s
    tuned: Sequence[str] = ()  # contenders that are drawn tuned as well
    without: Sequence[str] = ()  # contenders that are not drawn


class Curve(NamedTuple):
    """One training seed's learning curve. The arrays have shape (rounds,)."""

    label: str
    episodes: Floats
    training_return: Floats
    score: Floats
    validation: float  # the final network's score on MuJoCo
    earned: float  # its return on validation seeds, under the reward that it trained for
    untrained: float  # and that of the network that it started as


@dataclasses.dataclass(frozen=True)
class Study:
    """One paper's experiments, figures and training runs."""

    title: str
    experiments: Sequence[Experiment]
    panels: Sequence[Sequence[Panel]]  # the rows of its figure
    curves: Mapping[str, Sequence[Curve]] = dataclasses.field(default_factory=dict)  # by learner, one for each seed
    training: Sequence[Measure] = ()  # measured on `curves`
    notes: Sequence[str] = ()  # on what was left out

    def files(self, name: str) -> list[str]:
        """The files that `mjquad reproduce` writes for it, under the paper's `name`."""
        endings = (".md", ".json", ".png", "-learning.png") if self.curves else (".md", ".json", ".png")
        return [name + ending for ending in endings]
