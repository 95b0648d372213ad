"""Flying a study's experiments on a pool, and what is kept of them."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from mjquad.benchmark.evaluation.pool import Pool
from mjquad.benchmark.evaluation.processes import WorkerFailure
from mjquad.benchmark.evaluation.results import Progress
from mjquad.benchmark.evaluation.worker import Worker
from mjquad.benchmark.papers.study import Experiment, Measure, Series
from mjquad.compiled.records import Floats
from mjquad.control.controller import Controller
from mjquad.errors import InputError
from mjquad.sim.flight import Flight
from mjquad.tasks.seeds import EVALUATION

_SEEDS_IN_A_JOB = 10


@dataclasses.dataclass
class Flown:
    """The flights of one arm in one experiment."""

    values: Floats  # (networks, seeds, measures); NaN where a flight failed, infinite for a time that never came
    series: Series = dataclasses.field(default_factory=dict)  # of the shown network on the first seed


Flights = dict[tuple[str, str], Flown]  # by label and setting


class _Job(NamedTuple):
    experiment: Experiment
    controller: Controller
    engine: str
    seeds: range
    place: tuple[int, str, str, int]  # the experiment's number, the label, the setting and the network


def measured(measures: Sequence[Measure], subject: Any) -> list[float]:
    """Each measure of a `Run` or a `Curve`; infinite for a time that never came."""
    values = (subject.metrics[each.of] if isinstance(each.of, str) else each.of(subject) for each in measures)
    return [np.inf if value is None else float(value) for value in values]


def fly(experiments: Sequence[Experiment], seeds: int, engine: str, pool: Pool, report: Progress) -> list[Flights]:
    """Every arm on the same evaluation seeds. A task that touches the ground flies on MuJoCo, whatever `engine` is."""
    jobs = list(_jobs(experiments, seeds, engine))
    results = [
        {
            (label, setting): Flown(np.full((len(arm.gains), seeds, len(experiment.measures)), np.nan))
            for label, arms in experiment.contenders.items()
            for setting, arm in arms.items()
        }
        for experiment in experiments
    ]
    done, total = 0, sum(len(job.seeds) for job in jobs)
    report(done, total)
    for job in {(job.controller.name, job.engine): job for job in jobs}.values():
        Flight(job.controller, engine=job.engine)  # compiles here once, and not in every worker
    for job, answer in pool.each(_fly, ((None, job) for job in jobs)):
        if isinstance(answer, WorkerFailure):
            raise InputError(f"{job.controller.name} on {job.experiment.task.name}: {answer.cause}")
        number, label, setting, network = job.place
        flown, (values, series) = results[number][label, setting], answer
        flown.values[network, job.seeds.start : job.seeds.stop] = values
        if series and network == job.experiment.contenders[label][setting].shown:
            flown.series = series
        report(done := done + len(job.seeds), total)
    return results


def _jobs(experiments: Sequence[Experiment], seeds: int, engine: str) -> Iterator[_Job]:
    shares = [EVALUATION[first : min(first + _SEEDS_IN_A_JOB, seeds)] for first in range(0, seeds, _SEEDS_IN_A_JOB)]
    for number, experiment in enumerate(experiments):
        own_engine = "mujoco" if experiment.task.needs_contact else engine
        for label, arms in experiment.contenders.items():
            for setting, arm in arms.items():
                for network, controller in enumerate(arm.load(experiment.task)):
                    for share in shares:
                        yield _Job(experiment, controller, own_engine, share, (number, label, setting, network))


def _fly(worker: Worker, job: _Job) -> tuple[list[list[float]], Series]:
    flight, measures = Flight(job.controller, engine=job.engine), job.experiment.measures
    values, series = [], {}
    for seed in job.seeds:
        # A network that learns in flight starts from other weights on each seed.
        fresh = {"weight_seed": float(seed)} if "weight_seed" in job.controller.gains else {}
        flight.reset(seed, job.controller.with_gains(fresh))
        flight.advance()
        run = flight.result()
        values.append(measured(measures, run) if run.status == "ok" else [np.nan] * len(measures))
        if seed == EVALUATION[0]:
            series = {"time": run.time, **job.experiment.series(run)}
    return values, series
