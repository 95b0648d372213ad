"""Tuning's trials on a pool's workers."""

import concurrent.futures
import functools
from collections.abc import Callable, Sequence

from mjquad.benchmark.evaluation.cells import Entry
from mjquad.benchmark.evaluation.pool import Pool
from mjquad.benchmark.evaluation.worker import Worker, warm_up
from mjquad.learning.tuning.objective import Trial
from mjquad.learning.tuning.search import Mapper

Loss = Callable[[Trial], float]


def mapper_for(controller: str, pool: Pool, hooked: bool = False) -> Mapper:
    """A `map` for `tune`: threads for a baseline that is not `hooked`, as it releases the GIL; otherwise `pool`."""
    source = Entry(controller).source()

    if source is None and not pool.cluster and not hooked:
        return concurrent.futures.ThreadPoolExecutor(pool.workers).map  # its threads end when the mapper is dropped

    def in_processes(loss: Loss, trials: Sequence[Trial]) -> list[float]:
        _compile(trials[0])
        return pool.map(functools.partial(_try, loss), source, trials)

    return in_processes


def _try(loss: Loss, worker: Worker, trial: Trial) -> float:
    _compile(trial)
    if worker.config.controller is not None:
        trial = trial._replace(controller=worker.timed_class)
    return loss(trial)


def _compile(trial: Trial) -> None:
    for _, engine, _ in trial.episodes:
        warm_up(engine)
