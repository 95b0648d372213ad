"""The raw sensors and the filter of many episodes. They run after the step, and compile only when used."""

import concurrent.futures
import functools
import itertools
from typing import Any

import numpy as np

from mjquad.compiled.jit import kernel
from mjquad.compiled.records import Floats, Integers, view
from mjquad.physics.state import DIVERGED, Measurement
from mjquad.sim.draws import Constants, params_of
from mjquad.sim.true_state import place_of
from mjquad.tasks.aiding import Readings
from mjquad.tasks.avionics import Avionics, Estimate, Moment, Report, run_avionics
from mjquad.tasks.sensors import RAW_SENSORS
from mjquad.tasks.spec import Task

TRUTH = slice(place_of("world", "state").start, place_of("world", "state", "accelerometer").stop)
ESTIMATED = np.r_[*(place_of("observation", name) for name in Estimate.fields)]
SKIP, ADVANCE, START = range(3)  # what a row does
_DEVIATIONS = ("position", "velocity", "attitude", "accelerometer_bias", "gyro_bias")
_LEAST_FOR_A_THREAD = 512
# Each episode's `Avionics`, its history, its TRUTH, its sensors' key, its step and its job.
Rows = tuple[Floats, Floats, Floats, Integers, Integers, Integers]


@kernel
def _run_rows(constants: Constants, rows: Rows, first: int, last: int) -> None:
    states, histories, truths, keys, steps, jobs = rows
    for row in range(first, last):
        if jobs[row] != SKIP:
            params, state = params_of(constants, row).avionics, view(states[row], Avionics)
            truth = view(truths[row], Measurement)
            run_avionics(params, state, histories[row], truth, keys[row], steps[row], jobs[row] == START)


def run_rows(constants: Constants, *arrays: Any, threads: int = 1) -> None:
    """Does each row's job. `arrays` are those of `Rows`."""
    count, (params, *shared) = len(arrays[0]), constants
    ends = np.linspace(0, count, 1 + max(min(threads, count // _LEAST_FOR_A_THREAD), 1)).astype(int).tolist()
    works: list[Any] = [((params.copy(), *shared), arrays, *span) for span in itertools.pairwise(ends)]
    with concurrent.futures.ThreadPoolExecutor() as pool:  # starting one costs little beside so many rows
        for work in works[1:]:
            pool.submit(_run_rows, *work)
        _run_rows(*works[0])


def jobs_of(fresh: Any, stepped: bool, statuses: Any) -> Integers:
    """A state that has diverged means nothing, so there the last report stands."""
    return np.where(fresh, START, ADVANCE * (stepped & (statuses != DIVERGED)))


def history_rows(task: Task) -> int:
    """For the longest latency that an episode may draw."""
    latencies = {f"sensors.{name}.latency": getattr(it, "latency", 0.0) for name, it in task.raw_sensors.items()}
    return 2 + int(max(task.ranges.get(name, [own])[-1] for name, own in latencies.items()) / task.dt)


@functools.lru_cache(maxsize=16)
def reading_places(task: Task, implied: bool = False) -> dict[str, Any]:
    """Where the readings of the sensors that a task declares lie in a `Report`; or those of all that it has."""
    present = task.raw_sensors if implied else [name for name in RAW_SENSORS if getattr(task.sensors, name)]
    names = (name for name in Readings.fields if name.partition("_")[0] in present)
    return {name: place_of("readings", name, kind=Report) for name in names}


def report_signals(task: Task, reports: Floats) -> dict[str, Floats]:
    """A run's signals, from a row of `Report` for each step."""
    places = {f"measured.{name}": place for name, place in reading_places(task, True).items()}
    if task.filtered:
        places |= {f"estimator.{name}_deviation": place_of("deviation", name, kind=Report) for name in _DEVIATIONS}
    return {name: reports[:, place] for name, place in places.items()}


class RawSensors:
    """The memory of `count` episodes. A row of `states` starts with its `Report`."""

    def __init__(self, task: Task, count: int) -> None:
        self.states, self.histories = (
            np.zeros((count, Avionics.size)),
            np.zeros((count, history_rows(task), Moment.size)),
        )
        self.places, self.filters = reading_places(task), task.filtered

    @property
    def estimates(self) -> Floats:
        """(count, len(ESTIMATED))."""
        return self.states[:, : len(ESTIMATED)]

    def readings(self, rows: Any) -> dict[str, Floats]:
        """Copies, by name."""
        return {name: self.states[rows, place].copy() for name, place in self.places.items()}
