"""From every cell's episodes to the leaderboard's one document, which each report then shows."""

import collections
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from mjquad.benchmark.evaluation.results import Results
from mjquad.reporting.statistics import SCORE_RANGE, UNBOUNDED, mean_estimate, rank
from mjquad.sim.run import library_versions
from mjquad.tasks.metrics import METRICS
from mjquad.tasks.spec import Task

FORMAT = 2
Document = dict[str, Any]
_Grid = Mapping[str, Mapping[str, Results]]  # by controller, then by task


def standings(results: Sequence[Results], tasks: Sequence[Task]) -> Document:
    """The leaderboard's JSON document: tasks, controllers, rankings and a summary of each cell."""
    grid: dict[str, dict[str, Results]] = collections.defaultdict(dict)
    for each in results:
        grid[each.cell.label][each.cell.task.name] = each
    return {
        "kind": "leaderboard",
        **about(results),
        "tasks": [_task(task) for task in tasks],
        "controllers": [_controller(name, cells.values()) for name, cells in grid.items()],
        "rankings": [_ranking(name, members, grid) for name, members in _groups(tasks, grid).items()],
        "cells": [summary(each) for each in results],
    }


def about(results: Sequence[Results]) -> Document:
    """The header of a leaderboard's or a sweep's document."""
    episodes = {origin: sum(each.origins[origin] for each in results) for origin in ("published", "stored", "flown")}
    seeds = len(results[0].scores)
    header = {"format": FORMAT, "engine": "mujoco", "seeds": seeds, "versions": library_versions()}
    return header | {"episodes": episodes, "reward_hook": _bounds(results) == UNBOUNDED}


def _bounds(results: Iterable[Results]) -> tuple[float, float]:
    """Of any mean of these cells' scores."""
    return UNBOUNDED if any(each.cell.task.hooks.reward for each in results) else SCORE_RANGE


def cells_in(document: Document) -> list[Document]:
    """The summaries in a leaderboard's or a sweep's document."""
    return document.get("cells") or [point for curve in document["curves"] for point in curve["points"]]


def summary(results: Results) -> Document:
    """A cell's score, crashes and metrics. Metrics cover finished episodes only, as an early crash has small errors."""
    finished = results.finished
    metrics = {name: np.where(finished, column, np.nan) for name, column in results.metrics.items()}
    failures = sorted(results.failures.values(), key=lambda failure: failure[0])
    crashes = collections.defaultdict(list)
    for seed, reason in sorted(results.reasons.items()):
        crashes[reason].append(seed)
    return {
        "controller": results.cell.label,
        "task": results.cell.task.name,
        "published": bool(results.origins["published"]),
        "score": mean_estimate(results.scores, *_bounds([results])),
        "crash_rate": float(np.mean(~finished)),
        "step_time": results.step_time,
        "metrics": {name: mean_estimate(column, low=0.0) for name, column in metrics.items()},
        "crashes": [{"reason": reason, "seeds": seeds} for reason, seeds in crashes.items()],
        "failures": [{"cause": first.cause, "seeds": seeds, "traceback": first.traceback} for seeds, first in failures],
    }


def _task(task: Task) -> Document:
    main = {"main_metric": task.metrics.main, "unit": METRICS[task.metrics.main].unit}
    return {"name": task.name, "description": task.description, "vehicle": task.vehicle.name, **main}


def _controller(name: str, cells: Iterable[Results]) -> Document:
    cells = list(cells)

    def most(key: str) -> float | None:
        values = [each.cell.declared.tuning.get(key) for each in cells]
        return max((value for value in values if isinstance(value, int | float) and 0 <= value < 1e30), default=None)

    times = [each.step_time for each in cells if each.step_time is not None]
    return {
        "name": name,
        "action": "/".join(dict.fromkeys(each.cell.declared.action for each in cells)),
        "tuning_episodes": most("episodes"),
        "training_samples": most("samples"),
        "step_time": float(np.median(times)) if times else None,
        "tasks": [each.cell.task.name for each in cells],
    }


def _kind(task: Task) -> str:
    if task.reference.tracks == "attitude":
        return "attitude"
    return "slung load" if task.payload else "landing" if task.landing else "free flight"


def _groups(tasks: Sequence[Task], grid: _Grid) -> dict[str, list[str]]:
    """The sets of tasks to rank on: all, position tracking, each kind, and one for any controller that is in none."""
    kinds = {task.name: _kind(task) for task in tasks}
    candidates = {"all tasks": list(kinds), "position": [name for name, kind in kinds.items() if kind != "attitude"]}
    for group in ("free flight", "slung load", "landing", "attitude"):
        candidates[group] = [name for name, kind in kinds.items() if kind == group]
        if candidates[group] == candidates.get("position"):
            del candidates["position"]
    groups: dict[str, list[str]] = {}
    for group, members in candidates.items():
        if members and members not in groups.values() and _entrants(members, grid):
            groups[group] = members
    for name, cells in sorted(grid.items(), key=lambda item: -len(item[1])):
        if not any(name in _entrants(members, grid) for members in groups.values()):
            groups[f"tasks of {name}"] = list(cells)
    return groups


def _entrants(members: Sequence[str], grid: _Grid) -> list[str]:
    return [name for name, cells in grid.items() if all(task in cells for task in members)]


def _ranking(group: str, members: Sequence[str], grid: _Grid) -> Document:
    cells = {name: [grid[name][task] for task in members] for name in _entrants(members, grid)}
    scores = {name: np.stack([each.scores for each in row], axis=1) for name, row in cells.items()}
    overall, pairs = rank(scores, _bounds(each for row in cells.values() for each in row))
    ties = [(pair["better"], pair["worse"]) for pair in pairs if not pair["distinct"]]
    rows = [
        {
            "rank": 1 + sum(other["value"] > estimate["value"] for other in overall.values()),
            "controller": name,
            "score": estimate,
            "mean_score": float(scores[name].mean()),
            "crash_rate": float(np.mean([~each.finished for each in cells[name]])),
            "tied_with": [other for other in overall if (name, other) in ties or (other, name) in ties],
        }
        for name, estimate in overall.items()
    ]
    return {"name": group, "tasks": list(members), "rows": rows, "pairs": pairs}
