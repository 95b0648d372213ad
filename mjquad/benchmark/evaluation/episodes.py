"""One episode in a worker, and what is kept of it."""

import dataclasses
import traceback
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from mjquad.baselines.controller import Controller, load_controller
from mjquad.baselines.user import seed_libraries
from mjquad.benchmark.evaluation.worker import Host, one_line
from mjquad.envs.flight import Flight
from mjquad.envs.timing import time_law
from mjquad.tasks.metrics import euler_angles
from mjquad.tasks.run import Run
from mjquad.tasks.spec import Task

SHOWN_SEED = 0  # the one that is drawn, and on which a compiled law is timed
PATH_POINTS = 240
FAILURES = ("error", "timeout", "killed")
_MAX_TRACEBACK = 20_000


class Job(NamedTuple):
    cell: int
    task: Task
    controller: Controller | Mapping[str, Any]  # a baseline, or the gains for the worker's class
    seed: int


@dataclasses.dataclass
class Episode:
    """What is kept of a flight.

    Attributes:
        status: a `Run`'s, or one of FAILURES, which score 0.
        step_time: the controller's seconds for each control step, if that was measured.
        path: series to draw, for SHOWN_SEED.
        reads: the digests of the user's files that the controller read.
    """

    status: str
    score: float = 0.0
    metrics: dict[str, float | None] = dataclasses.field(default_factory=dict)
    step_time: float | None = None
    path: dict[str, list[float]] | None = None
    cause: str = ""
    traceback: str = ""
    reads: dict[str, str | None] = dataclasses.field(default_factory=dict)


def fly(host: Host, job: Job) -> Episode:
    try:
        run, step_time = _fly(host, job)
    except (Exception, SystemExit, KeyboardInterrupt) as error:  # a worker never gets a real Ctrl-C
        return Episode("error", cause=one_line(error)[:500], traceback=traceback.format_exc()[-_MAX_TRACEBACK:])
    path = path_of(run) if job.seed == SHOWN_SEED else None
    return Episode(run.status, run.score, run.metrics, step_time, path, reads=host.reads)


def _fly(host: Host, job: Job) -> tuple[Run, float | None]:
    if isinstance(job.controller, Controller):
        flight = Flight(job.controller, job.seed)
        step_time = time_law(flight) if job.seed == SHOWN_SEED else None
        flight.advance()
        return flight.result(), step_time
    controller = load_controller(host.timed_class, job.task).with_gains(job.controller)
    seed_libraries(job.seed)
    flight = Flight(controller, job.seed)
    flight.advance()
    return flight.result(), host.spent / host.calls if host.calls else None


def stride_of(task: Task) -> int:
    """The control steps between the points of a path."""
    return -(-task.steps // PATH_POINTS)


def path_of(run: Run) -> dict[str, list[float]]:
    """The position, the distance from the target, and the angle that matters most: swing with a load, or else roll."""
    rows, signals = slice(None, None, stride_of(run.task)), run.signals
    angle = run.trace.swing_angle[rows] if run.task.payload else euler_angles(signals["orientation"][rows])[:, 0]
    x, y, z = signals["position"][rows].T
    series = {"x": x, "y": y, "z": z, "distance": run.trace.distance[rows], "angle": angle}
    return {name: (np.round(values, 3 if len(name) == 1 else 4) + 0.0).tolist() for name, values in series.items()}
