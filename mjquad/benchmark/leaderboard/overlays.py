"""Every controller's flight on one seed of each task, beside the reference, ready to draw."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mjquad.benchmark.evaluation.episodes import FAILURES, SHOWN_SEED, stride_of
from mjquad.benchmark.evaluation.results import Results
from mjquad.benchmark.leaderboard.standings import Document
from mjquad.benchmark.leaderboard.tables import cells_on
from mjquad.generators import GlobalGenerators
from mjquad.sim.draws import episode_task
from mjquad.tasks.catalogue import load_task
from mjquad.tasks.spec import Task

Overlays = dict[str, dict[str, Any]]  # by task
_AT_FIRST = 4


def overlays_of(results: Sequence[Results]) -> Overlays:
    """Each task's reference and flights on SHOWN_SEED. A finished one's `ending` is empty; some have no series."""
    overlays: Overlays = {}
    for each in results:
        task = each.cell.task
        if task.name not in overlays:
            overlays[task.name] = _shown_frame(task)
        status = str(each.statuses[SHOWN_SEED])
        ending = f"failed: {status}" if status in FAILURES else "" if status == "ok" else status
        flight = {"controller": each.cell.label, "ending": ending, **(each.path or {})}
        overlays[task.name]["flights"].append(flight)
    return overlays


def _shown_frame(task: Task) -> dict[str, Any]:
    """With the reference that SHOWN_SEED draws, or with none if its hook fails, which the episodes then report."""
    try:
        with GlobalGenerators(SHOWN_SEED):  # as in a flight, for a hook that ignores its `rng`
            return _frame(episode_task(task, SHOWN_SEED))
    except (Exception, SystemExit):
        if not task.hooks.reference:
            raise
        return _frame(load_task("hover")) | {"reference": {}}


def _frame(task: Task) -> dict[str, Any]:
    time, path = np.arange(0, task.steps + 1, stride_of(task)) * task.dt, task.path
    setpoints = [path(instant) for instant in time]
    load = task.reference.tracks == "payload"
    positions = np.array([setpoint.position for setpoint in setpoints])
    x, y, z = np.round(positions - task.hang if load else positions, 3).T.tolist()
    attitude = task.reference.tracks == "attitude"
    reference = (
        {"z": z, "angle": [float(each.attitude[0]) for each in setpoints]} if attitude else {"x": x, "y": y, "z": z}
    )
    angle = "Swing (rad)" if task.payload else "Roll (rad)"
    main = "angle" if task.metrics.main.startswith(("swing", "roll")) else "z" if task.landing else "distance"
    of = " of the load" if load else ""
    return {
        "time": time.round(6).tolist(),
        "reference": reference,
        "above": f"Path{of} from above: y (m)",
        "titles": {"z": f"Height{of} (m)", "distance": f"Distance{of} from the target (m)", "angle": angle},
        "main": main,
        "flights": [],
    }


def shown_first(document: Document, task: str) -> list[str]:
    """The controllers drawn by default: the user's own, and the best of the others."""
    names = [cell["controller"] for cell in cells_on(document, task)]
    yours = [name for name in names if name in document["yours"]]
    return yours + [name for name in names if name not in yours][: max(2, _AT_FIRST - len(yours))]
