"""The experimental control that the papers lack: the best constant gains within each learner's range."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mjquad.baselines import ddpg_adrc, ddpg_bsm
from mjquad.baselines.adrc import Gains as AdrcGains
from mjquad.benchmark.papers.study import CONSTANT, CONSTANT_SETTLE, PAPER
from mjquad.control.baseline import Gain
from mjquad.control.controller import Controller, load_controller
from mjquad.control.gains import GainsFile
from mjquad.control.scheduling import GainRange
from mjquad.learning.rl.learner import Plan
from mjquad.learning.rl.scenarios import Scenarios
from mjquad.learning.rl.settings import RECIPES
from mjquad.learning.rl.training import VALIDATION_SEEDS
from mjquad.learning.tuning.objective import Objective, Trial
from mjquad.learning.tuning.search import BUDGET, minimise, tune
from mjquad.tasks.catalogue import load_task
from mjquad.tasks.seeds import VALIDATION


def _within(start: Controller, ranges: Sequence[GainRange]) -> dict[str, Gain]:
    """Search bounds from a learner's ranges. An element with no range stays as it starts."""
    bounds = {each.gain: np.tile(start.gains[each.gain], (2, 1)) for each in ranges}
    for each in ranges:
        bounds[each.gain][:, each.element] = each.low, each.high
    return {name: Gain(start.gains[name], *pair.tolist()) for name, pair in bounds.items()}


def _roll_beta1(start: Controller) -> dict[str, Gain]:
    return _within(start, ddpg_adrc.dials(AdrcGains(**start.gains), 0.0)[:1])


def _eighteen_gains(start: Controller) -> dict[str, Gain]:
    return _within(start, ddpg_bsm.GAIN_RANGES)


def _under_the_caps(start: Controller) -> dict[str, Gain]:
    caps = load_controller("swing_adam", start.task, PAPER).gains["caps"]
    names = ("swing_kp", "swing_ki", "swing_kd")
    return {name: Gain(start.gains[name], 0.0, cap) for name, cap in zip(names, caps, strict=True)}


def _vertical_law(start: Controller) -> dict[str, Gain]:
    """The landing's network sets no gains, so its control is the printed law alone, within the declared ranges."""
    return {name: start.declared[name] for name in ("vertical_lambda", "vertical_k1", "vertical_k2")}


class Search(NamedTuple):
    """A tuning run for one constant preset. `overrides` shorten its episodes where nothing more happens in them."""

    controller: str
    start: str
    ranges: Callable[[Controller], dict[str, Gain]]
    tasks: Sequence[str]
    objective: str
    episodes: int
    overrides: Mapping[str, Any] = {}
    preset: str = CONSTANT


_BSM_TASKS = ("hover", "spiral", "gyro_noise", "gust")
_WINDS = ("slung_load", "slung_sine", "slung_turbulence")
# The paper measures the swing in the wind, once that of the journey has died down. So these flights stay in place.
_IN_PLACE = {"start.position": [6.0, 6.0, 10.0], "reference": {"times": [1.0], "points": [[6.0, 6.0, 10.0]]}}
_GUST_AT_ONCE = _IN_PLACE | {"randomize": False, "disturbances.gust.onset": 1.0, "duration": 20.0}
_SLUNG = Search("swing_pid", PAPER, _under_the_caps, _WINDS, "swing_rms", 900, _IN_PLACE | {"start.spread.swing": 0.0})
SEARCHES = {
    "adrc": [Search("adrc", PAPER, _roll_beta1, ["attitude_ideal"], "roll_rmse", 400)],
    "bsm": [Search("pid_bsm", PAPER, _eighteen_gains, _BSM_TASKS, "score", BUDGET, {"duration": 28.0})],
    "landing": [Search("super_twisting", PAPER, _vertical_law, ["landing"], "score", 400, {"duration": 7.0})],
    "slung": [
        _SLUNG,
        _SLUNG._replace(
            tasks=_WINDS[:2], objective="swing_settling_time", overrides=_GUST_AT_ONCE, preset=CONSTANT_SETTLE
        ),
    ],
}


REWARDS = {"adrc": ["ddpg_adrc"], "bsm": ["ddpg_bsm", "hpr_ddpg_bsm"]}  # the learners with a reward of their own


def best_for_reward(learner: str, command: str) -> tuple[str, GainsFile]:
    """The constant gains in a DDPG learner's range that earn most of its reward on its tasks, and their preset."""
    recipe = RECIPES[learner]
    plan = Plan(learner, tuple(map(load_task, recipe.tasks)), (0,), recipe.samples, recipe.settings)
    scenarios = Scenarios(plan)
    start, _, dials = scenarios.tuners[0]

    def losses(_: object, trials: Sequence[Trial]) -> list[float]:
        return [-scenarios.mean_return(start.with_gains(it.gains), [seed for *_, seed in it.episodes]) for it in trials]

    gains = minimise(losses, start.name, start.task, start.gains, _within(start, dials), BUDGET // len(plan.tasks))
    earned = scenarios.mean_return(start.with_gains(gains), VALIDATION[:VALIDATION_SEEDS])
    record = {"command": command, "tasks": list(recipe.tasks), "episodes": BUDGET, "return": round(earned, 2)}
    description = f"The control for {learner}: the constant gains in its range that earn most of its reward"
    found = GainsFile(controller=start.name, description=description, gains=gains, tuning=record)
    return f"{CONSTANT}_{dict(recipe.settings)['preset']}", found


def best_constants(search: Search, command: str) -> GainsFile:
    """Runs the search, with no delay margin, since the learners had none. `command` is recorded in the result."""
    tasks = [load_task(name, search.overrides) for name in search.tasks]
    ranges = search.ranges(load_controller(search.controller, tasks[0], search.start))
    objective = Objective(search.objective)
    found = tune(search.controller, tasks, search.episodes, objective, search.start, margin=0, ranges=ranges)
    bounds = {name: [gain.low, gain.high] for name, gain in ranges.items()}
    record = {"command": command, "start": search.start, **found.tuning}
    record |= {"overrides": dict(search.overrides), "ranges": bounds}
    description = "The control for mjquad reproduce: the best constant gains within tuning.ranges"
    return found.model_copy(update={"description": description, "tuning": record})
