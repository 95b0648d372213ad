"""One episode in a worker, and what is kept of it."""

import dataclasses
import traceback
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from mjquad.benchmark.evaluation.worker import Worker
from mjquad.control.controller import Controller, load_controller
from mjquad.sim.flight import Flight
from mjquad.sim.run import Run
from mjquad.sim.timing import time_law
from mjquad.tasks.metrics import euler_angles
from mjquad.tasks.spec import Task
from mjquad.user_files import one_line

SHOWN_SEED = 0  # the one that is drawn, and on which a compiled law is timed
PATH_POINTS = 240
FAILURES = ("error", "timeout", "killed")
_MAX_TRACEBACK = 20_000


class Job(NamedTuple):
    """One episode for a worker to fly. `cell` is the index of its cell."""

    cell: int
    task: Task
    controller: Controller | Mapping[str, Any]  # a baseline, or the gains for the worker's class
    seed: int


@dataclasses.dataclass
class Episode:
    """The stored result of one flight."""

    status: str  # a `Run`'s, or one of FAILURES, which score 0
    score: float = 0.0
    metrics: dict[str, float | None] = dataclasses.field(default_factory=dict)
    step_time: float | None = None  # the controller's seconds for each control step, if measured
    path: dict[str, list[float]] | None = None  # series to draw, for SHOWN_SEED
    cause: str = ""  # why it ended early or failed
    traceback: str = ""

    @property
    def outcome(self) -> str:
        """The status, score and metrics as text, to compare two flights exactly."""
        return repr((self.status, self.score, self.metrics))


def fly(worker: Worker, job: Job) -> Episode:
    """Flies one episode. An exception becomes an episode with the status "error"."""
    flight, shown = None, job.seed == SHOWN_SEED
    try:
        if isinstance(job.controller, Controller):
            flight = Flight(job.controller, job.seed)
            step_time = time_law(flight) if shown else None
            flight.advance()
        else:
            flight = Flight(load_controller(worker.timed_class, job.task).with_gains(job.controller), job.seed)
            flight.advance()
            step_time = worker.spent / worker.calls if worker.calls else None
    except (Exception, SystemExit, KeyboardInterrupt) as error:  # a worker never gets a real Ctrl-C
        cause, trace = one_line(error)[:500], traceback.format_exc()[-_MAX_TRACEBACK:]
        return Episode(
            "error", path=path_of(flight.result()) if flight and shown else None, cause=cause, traceback=trace
        )
    run = flight.result()
    return Episode(run.status, run.score, run.metrics, step_time, path_of(run) if shown else None, run.reason)


def stride_of(task: Task) -> int:
    """The control steps between the points of a path."""
    return -(-task.steps // PATH_POINTS)


def path_of(run: Run) -> dict[str, list[float]]:
    """Series to draw: the tracked body's world x, y, z and distance from the target (m), and swing or roll (rad)."""
    rows, signals = slice(None, None, stride_of(run.task)), run.signals
    angle = run.trace.swing_angle[rows] if run.task.payload else euler_angles(signals["orientation"][rows])[:, 0]
    x, y, z = signals["payload_position" if run.task.reference.tracks == "payload" else "position"][rows].T
    series = {"x": x, "y": y, "z": z, "distance": run.trace.distance[rows], "angle": angle}
    return {name: (np.round(values, 3 if len(name) == 1 else 4) + 0.0).tolist() for name, values in series.items()}
