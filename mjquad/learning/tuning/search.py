"""CMA-ES over a controller's declared gain ranges, on tuning seeds, for a fixed budget of episodes."""

import concurrent.futures
import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from mjquad.compiled.records import Floats
from mjquad.control.baseline import Gain
from mjquad.control.controller import ControllerLike, load_controller
from mjquad.control.gains import DEFAULT, GainsFile, GainsLike
from mjquad.errors import InputError
from mjquad.learning.tuning.objective import OVER_LIMIT, Objective, Trial, fly_trial, trial_loss
from mjquad.machine import core_count
from mjquad.tasks import seeds
from mjquad.tasks.catalogue import load_task
from mjquad.tasks.spec import Task

BUDGET = 4000  # episodes; every shipped gain set had this many, unless its file says otherwise
MAX_BUDGET = 10_000_000
CONFIRMATION_SEEDS = 5
MARGIN = 2  # control steps
_FINALISTS = 8  # at most: the search's last few means, and its best candidates
_FINAL_SHARE = 0.08  # of the budget, spent on choosing among the finalists on common seeds
_STEP = 0.12  # the search's first standard deviation, as a fraction of each range
_EDGE = 0.01  # of a range: a gain this near an end is on its bound
Mapper = Callable[[Callable[[Trial], float], Sequence[Trial]], Iterable[float]]


class Space:
    """The tuned gains as a point in the unit cube. A positive range is searched by its logarithm."""

    def __init__(self, declared: Mapping[str, Gain]) -> None:
        self._tuned = {name: gain for name, gain in declared.items() if gain.low is not None}
        low, high = (self._flat({name: gain[side] for name, gain in self._tuned.items()}) for side in (1, 2))
        self._logarithmic, self._bounds = low > 0, (low, high)
        self._low, self._high = self._warp(low), self._warp(high)
        self.size = len(low)

    def _flat(self, values: Mapping[str, Any]) -> Floats:
        parts = [np.broadcast_to(values[name], np.size(gain.default)) for name, gain in self._tuned.items()]
        return np.concatenate([[], *parts])

    def _warp(self, values: Floats) -> Floats:
        return np.log(values, where=self._logarithmic, out=values.copy())

    def point(self, gains: Mapping[str, Any]) -> Floats:
        """The (size,) point in [0, 1] for these gains, clipped to their ranges."""
        span = np.where(self._high > self._low, self._high - self._low, 1.0)  # equal bounds hold an element still
        return (self._warp(self._flat(gains).clip(*self._bounds)) - self._low) / span

    def on_bounds(self, gains: Mapping[str, Any]) -> list[str]:
        """The gains that lie at an end of their range, as in "kp[2] high". Zero is a natural end, and is left out."""
        names = [
            f"{name}[{index}]" if isinstance(gain.default, tuple) else name
            for name, gain in self._tuned.items()
            for index in range(np.size(gain.default))
        ]
        return [
            f"{name} {'low' if at < 0.5 else 'high'}"
            for name, at, low, high in zip(names, self.point(gains), *self._bounds, strict=True)
            if low < high and ((at < _EDGE and low) or (at > 1.0 - _EDGE and high))
        ]

    def gains(self, point: Floats) -> dict[str, Any]:
        """The gains at a (size,) point, rounded to five figures so that the file holds exactly what was flown."""
        warped = self._low + point.clip(0, 1) * (self._high - self._low)
        values = (float(f"{value:.5g}") for value in np.exp(warped, where=self._logarithmic, out=warped))
        return {
            name: tuple(itertools.islice(values, len(gain.default)))
            if isinstance(gain.default, tuple)
            else (round if gain.whole else float)(next(values))
            for name, gain in self._tuned.items()
        }


@dataclasses.dataclass
class _Search:
    """Flies candidates, each on the same episodes as the others in its round, and counts the episodes."""

    controller: ControllerLike
    tasks: Sequence[tuple[Task, str]]
    objective: Objective
    mapper: Mapper
    report: Callable[[int], None]
    margin: int
    flown: int = 0

    @functools.cached_property
    def _delayed(self) -> list[tuple[Task, str]]:
        """The tasks with at least `margin` control steps of delay in the loop."""
        return [(with_margin(task, self.margin), engine) for task, engine in self.tasks]

    def trial(self, gains: Mapping[str, Any], chosen: Iterable[int]) -> Trial:
        episodes = [
            (task, engine, seed) for seed in chosen for task, engine in (self._delayed if seed % 2 else self.tasks)
        ]
        return Trial(self.controller, gains, episodes, self.objective)

    def losses(self, candidates: Sequence[Mapping[str, Any]], chosen: Sequence[int]) -> list[float]:
        losses = list(self.mapper(trial_loss, [self.trial(gains, chosen) for gains in candidates]))
        self.flown += len(candidates) * len(chosen) * len(self.tasks)
        self.report(self.flown)
        return losses


def with_margin(task: Task, steps: int) -> Task:
    """With at least so many control steps of delay in the loop."""
    least = steps * task.dt - task.ranges.get("sensors.delay", [task.sensors.delay])[0]
    return load_task(task, {"command_delay": np.maximum(task.ranges.get("command_delay", task.command_delay), least)})


def tune(
    controller: ControllerLike,
    tasks: Sequence[Task],
    episodes: int = BUDGET,
    objective: Objective | None = None,
    start: GainsLike = DEFAULT,
    seed: int = 0,
    engine: str | None = None,
    mapper: Mapper | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
    margin: int = MARGIN,
    ranges: Mapping[str, Gain] | None = None,
) -> GainsFile:
    """One set of gains for all of `tasks`, confirmed on MuJoCo on validation seeds.

    Args:
        episodes: the most that the search may fly.
        start: the gains to start from. They are kept if the search's are worse on MuJoCo.
        seed: of the search, and of the tuning seeds that it flies.
        engine: Kane wherever the task allows, unless given.
        mapper: runs trials, like `map`; the result does not depend on it.
        margin: every other seed is flown with at least this many control steps of delay. Gains that were tuned with
            none score about 1 % more, and oscillate as soon as there is any.
        ranges: the gains to search and their bounds, in place of those declared. The rest stay as `start` has them.
    """
    objective = objective or Objective()
    for task in tasks:
        objective.check(task)
        loaded = load_controller(controller, task, start)
    if loaded.learned:
        raise InputError(f"{loaded.name} is trained, not tuned; use mjquad train")
    space = Space(ranges or loaded.declared)
    if not space.size:
        raise InputError(f"{loaded.name} has nothing to tune; declare gain_ranges = {{'kp': (low, high)}} in its class")
    engines = [(task, engine or task.quickest_engine) for task in tasks]
    start_loss, before = confirm(controller, loaded.gains, tasks, objective)
    with concurrent.futures.ThreadPoolExecutor(core_count()) as pool:  # compiled episodes release the GIL
        mapper = mapper or (pool.map if loaded.law and not any(task.hooks for task in tasks) else map)
        search = _Search(controller, engines, objective, mapper, lambda done: progress(done, episodes), margin)
        gains = _search(search, space, loaded.gains, episodes, seed)
    loss, after = confirm(controller, gains, tasks, objective)
    if (after["score"] < before["score"]) if objective == Objective() else (loss > start_loss):
        gains, after = loaded.gains, before
    record = {
        "tasks": [task.name for task in tasks],
        "vehicle": tasks[0].vehicle.name,
        "objective": objective.name,
        "limits": dict(objective.limits),
        "episodes": episodes,
        "seed": seed,
        "margin": margin,
        "on_bounds": space.on_bounds(gains),
        "before": before,
        "after": after,
    }
    return GainsFile(controller=loaded.name, gains=gains, tuning=record)


def minimise(
    mapper: Mapper, controller: str, task: Task, start: dict[str, Any], ranges: Mapping[str, Gain], budget: int
) -> dict[str, Any]:
    """The search alone, for a `mapper` that has a loss of its own for each trial's gains and seeds."""
    search = _Search(controller, [(task, task.quickest_engine)], Objective(), mapper, lambda done: None, 0)
    return _search(search, Space(ranges), start, budget, 0)


def _search(search: _Search, space: Space, start: dict[str, Any], budget: int, seed: int) -> dict[str, Any]:
    from cmaes import CMA

    # CMA-ES needs two dimensions, so a single gain is padded with an unused one.
    mean = np.resize(space.point(start).clip(0.02, 0.98), max(space.size, 2))
    optimiser = CMA(mean, _STEP, np.tile([0.0, 1.0], (len(mean), 1)), seed=seed)
    cost, tasks = optimiser.population_size * len(search.tasks), len(search.tasks)
    final_seeds = max(2, int(_FINAL_SHARE * budget) // (_FINALISTS * tasks))
    generations = (budget - _FINALISTS * tasks * final_seeds) // cost
    if generations < 1:
        raise InputError(
            f"episodes = {budget} is too few; these gains and tasks need at least {cost + 2 * _FINALISTS * tasks}"
        )
    own_seeds = iter(seeds.TUNING[seed * MAX_BUDGET :])
    means, elites = [], []
    # One seed a generation would let gains through that fail on a few. So every third generation flies again the
    # seed on which most candidates last failed, and such seeds are up to half of those that choose the result.
    failures: dict[int, int] = {}
    for generation in range(generations):
        again = generation % 3 == 2 and any(failures.values())
        flown = max(reversed(failures), key=failures.__getitem__) if again else next(own_seeds)
        points = [optimiser.ask() for _ in range(optimiser.population_size)]
        candidates = [start | space.gains(point[: space.size]) for point in points]
        losses = search.losses(candidates, [flown])
        failed = sum(loss > 0.5 * OVER_LIMIT / tasks for loss in losses)
        if failures.pop(flown, 0) or failed:
            failures[flown] = failed
        optimiser.tell(list(zip(points, losses, strict=True)))
        means.append(start | space.gains(optimiser.mean[: space.size]))
        elites.append((min(losses), candidates[int(np.argmin(losses))]))
    best = [gains for _, gains in sorted(elites[generations // 2 :], key=lambda elite: elite[0])]
    finalists = [*means[:: -max(1, generations // 10)][:4], *best[:3]]
    hard = list(reversed(failures))[: final_seeds // 2]
    losses = search.losses(finalists, [*hard, *itertools.islice(own_seeds, final_seeds - len(hard))])
    search.report(budget)
    return finalists[int(np.argmin(losses))]


def confirm(
    controller: ControllerLike, gains: Mapping[str, Any], tasks: Sequence[Task], objective: Objective
) -> tuple[float, dict[str, Any]]:
    """On MuJoCo and on seeds that the search never flew: the loss, the mean score and each named metric's worst."""
    episodes = [(task, "mujoco", seed) for task in tasks for seed in seeds.VALIDATION[:CONFIRMATION_SEEDS]]
    runs = list(fly_trial(Trial(controller, gains, episodes, objective)))
    record: dict[str, Any] = {"score": round(float(np.mean([run.score for run in runs])), 2)}
    record["failures"] = sum(run.status != "ok" for run in runs)
    for name in sorted({objective.name, *objective.limits} - {"score"}):
        values = [value for run in runs if (value := run.metrics[name]) is not None]
        record[name] = float(f"{max(values):.5g}") if len(values) == len(runs) else "never"
    return sum(map(objective.loss, runs)), record
