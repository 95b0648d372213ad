"""A cell's episodes as columns, and flying those that the store lacks."""

import bisect
import collections
import re
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from mjquad.benchmark.evaluation.cells import Cell
from mjquad.benchmark.evaluation.episodes import FAILURES, Episode, Job, fly
from mjquad.benchmark.evaluation.pool import Pool
from mjquad.benchmark.evaluation.processes import WorkerFailure
from mjquad.benchmark.evaluation.sources import Bundle
from mjquad.benchmark.evaluation.store import Store
from mjquad.benchmark.evaluation.worker import warm_up
from mjquad.control.controller import Controller
from mjquad.errors import InputError
from mjquad.notices import detail, notice
from mjquad.tasks.metrics import metrics_of
from mjquad.tasks.spec import Task

SEEDS = 20
MAX_SEEDS = 10_000
MAX_EPISODES = 5_000_000
_NUMBERS = re.compile(r"[-+.\d\s]+")
Progress = Callable[[int, int], None]  # called with the work done and its total


def quietly(done: int, total: int) -> None:
    """A progress callback that does nothing."""


class Results:
    """A cell's episodes, as arrays of shape (seeds,). A metric that never happened, or an unmeasured time, is NaN."""

    def __init__(self, cell: Cell, seeds: int) -> None:
        self.cell, self.statuses = cell, np.full(seeds, "", "U8")
        self.scores, self.step_times = np.zeros(seeds), np.full(seeds, np.nan)
        self.metrics = {name: np.full(seeds, np.nan) for name in metrics_of(cell.task)}
        self.path: dict[str, list[float]] | None = None
        self.origins: collections.Counter[str] = collections.Counter()  # "flown", "stored" or "published"
        self.failures: dict[str, tuple[list[int], Episode]] = {}  # by cause: its seeds, and the first one's episode
        self.reasons: dict[int, str] = {}  # why an episode ended early, by seed

    def add(self, seed: int, episode: Episode, origin: str) -> None:
        """Records one seed's episode, and where it came from."""
        self.statuses[seed], self.scores[seed] = episode.status, episode.score
        self.step_times[seed] = np.nan if episode.step_time is None else episode.step_time
        for name, column in self.metrics.items():
            column[seed] = np.nan if (value := episode.metrics.get(name)) is None else value
        self.path = episode.path or self.path
        self.origins[origin] += 1
        if episode.status in FAILURES:
            kind = _NUMBERS.sub("", episode.cause)
            seeds, first = self.failures.get(kind, ([], episode))
            bisect.insort(seeds, seed)
            self.failures[kind] = seeds, episode if seed == seeds[0] else first
        elif episode.cause:
            self.reasons[seed] = episode.cause

    @property
    def finished(self) -> np.ndarray:
        """(seeds,) booleans: whether each episode reached its end."""
        return self.statuses == "ok"

    @property
    def step_time(self) -> float | None:
        """The controller's median time for a control step (s), or None if it was never measured."""
        measured = self.step_times[~np.isnan(self.step_times)]
        return float(np.median(measured)) if measured.size else None


def check_size(cells: int, seeds: int) -> None:
    """Refuses a number of seeds, or of episodes, beyond the limits."""
    if not isinstance(seeds, int) or not 1 <= seeds <= MAX_SEEDS:
        raise InputError(f"seeds = {seeds!r}: should be a whole number from 1 to {MAX_SEEDS:,}")
    if cells * seeds > MAX_EPISODES:
        raise InputError(f"{cells * seeds:,} episodes are over the limit of {MAX_EPISODES:,}")


def evaluate(
    cells: Sequence[Cell], seeds: int, pool: Pool, store: Store | None, progress: Progress = quietly
) -> list[Results]:
    """Every cell's results on the same seeds, on MuJoCo. Valid stored episodes are reused, and the rest are flown."""
    check_size(len(cells), seeds)
    results = {cell: Results(cell, seeds) for cell in cells}
    if store:
        _resume(results, seeds, pool, store)
    total, done = len(cells) * seeds, sum(each.origins.total() for each in results.values())
    if done < total:
        progress(done, total)
    wanted = {cell: np.flatnonzero(each.statuses == "").tolist() for cell, each in results.items()}
    for cell, missing in wanted.items():
        detail(f"{cell.label!r} on {cell.task.name!r}: {seeds - len(missing)} episodes reused, {len(missing)} to fly")
    for cell, seed, episode in fly_episodes(wanted, pool):
        if episode.status in ("timeout", "killed") and not results[cell].failures:  # these are slow to sit through
            notice(f"{cell.label!r} on {cell.task.name!r}: {episode.cause}")
        if store:
            store.put(cell, seed, episode)
        results[cell].add(seed, episode, "flown")
        progress(done := done + 1, total)
    if store:
        store.finish()
    _floor_early_ends([each for each in results.values() if each.cell.task.hooks.reward])
    return list(results.values())


def _floor_early_ends(results: Sequence[Results]) -> None:
    """Where a hook's reward is a cost, no episode that ended early may score above any other on its task."""
    lowest = collections.defaultdict[Task, float](float)
    for each in results:
        lowest[each.cell.task] = min(lowest[each.cell.task], each.scores.min())
    for each in results:
        each.scores[~each.finished] = lowest[each.cell.task]


def _resume(results: Mapping[Cell, Results], seeds: int, pool: Pool, store: Store) -> None:
    """Loads the stored episodes. For a controller that may have changed, one of each cell is flown again as a check."""
    spot_checks: dict[Cell, tuple[int, Episode]] = {}
    for cell in results:
        if not store.trusts(cell) and (stored := store.read(cell, seeds)):
            spot_checks[cell] = max(stored.items(), key=lambda item: item[1].score)  # a whole flight, if there is one
    again = fly_episodes({cell: [seed] for cell, (seed, _) in spot_checks.items()}, pool)
    changed = {cell.label for cell, _, episode in again if episode.outcome != spot_checks[cell][1].outcome}
    for cell, each in results.items():
        if cell.label in changed:
            store.discard(cell)
        elif store.trusts(cell) or cell in spot_checks:
            for seed, episode in store.read(cell, seeds).items():
                each.add(seed, episode, "stored")


def fly_episodes(wanted: Mapping[Cell, Sequence[int]], pool: Pool) -> Iterator[tuple[Cell, int, Episode]]:
    """Flies each cell on its seeds. The episodes come as they end."""
    cells = [cell for cell, seeds in wanted.items() if seeds]
    if not cells:
        return
    _compile(cells)
    jobs = (_job(index, cell, seed) for index, cell in enumerate(cells) for seed in wanted[cell])
    for job, answer in pool.each(fly, jobs):
        if isinstance(answer, WorkerFailure):
            answer = Episode(answer.status, cause=answer.cause, traceback=answer.traceback)
        yield cells[job.cell], job.seed, answer


def _job(index: int, cell: Cell, seed: int) -> tuple[Bundle | bytes | None, Job]:
    if isinstance(cell.flown, Controller):
        return None, Job(index, cell.task, cell.flown, seed)
    return cell.flown, Job(index, cell.task, cell.declared.gains, seed)


def _compile(cells: Sequence[Cell]) -> None:
    """Compiles once in this process, so that the workers only load from the cache."""
    warm_up()
    for cell in cells:
        if isinstance(cell.flown, Controller):
            _ = cell.flown.law
