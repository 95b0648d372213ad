"""A cell's episodes as columns, the store that keeps them, and flying those that it lacks."""

import bisect
import collections
import itertools
import json
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from mjquad import files
from mjquad.baselines.baseline import Baseline
from mjquad.baselines.controller import Controller
from mjquad.benchmark.evaluation.cells import Cell
from mjquad.benchmark.evaluation.episodes import FAILURES, Episode, Job, fly
from mjquad.benchmark.evaluation.pool import Pool
from mjquad.benchmark.evaluation.processes import Death
from mjquad.benchmark.evaluation.sources import Bundle
from mjquad.benchmark.evaluation.worker import warm_up
from mjquad.compiled.jit import cache_root
from mjquad.errors import InputError
from mjquad.tasks.metrics import metrics_of

SEEDS = 20
MAX_SEEDS = 10_000
MAX_EPISODES = 5_000_000
FORMAT = 1
_NUMBERS = re.compile(r"[-+.\d\s]+")
Progress = Callable[[int, int], None]


def quietly(done: int, total: int) -> None:
    """Reports no progress."""


class Results:
    """A cell on seeds 0 to `seeds` − 1. A metric that never happened, or a time that was not measured, is NaN.

    Attributes:
        origins: how many episodes were "flown", "stored" or "published".
        failures: for each cause, whatever its numbers, the seeds that it ended and the episode of the lowest.
    """

    def __init__(self, cell: Cell, seeds: int) -> None:
        self.cell, self.statuses = cell, np.full(seeds, "", "U8")
        self.scores, self.step_times = np.zeros(seeds), np.full(seeds, np.nan)
        self.metrics = {name: np.full(seeds, np.nan) for name in metrics_of(cell.task)}
        self.path: dict[str, list[float]] | None = None
        self.origins: collections.Counter[str] = collections.Counter()
        self.failures: dict[str, tuple[list[int], Episode]] = {}

    def add(self, seed: int, episode: Episode, origin: str) -> None:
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

    @property
    def finished(self) -> np.ndarray:
        return self.statuses == "ok"

    @property
    def step_time(self) -> float | None:
        measured = self.step_times[~np.isnan(self.step_times)]
        return float(np.median(measured)) if measured.size else None


class Store:
    """One JSON file for each episode, written atomically, so that runs can be killed and can share the folder."""

    def __init__(self, out: Path | None = None) -> None:
        self.folder, self._is_cache = (out or cache_root()) / "store", out is None

    def _path(self, cell: Cell, seed: int) -> Path:
        return self.folder / cell.key / f"{seed}.json"

    def get(self, cell: Cell, seed: int) -> Episode | None:
        """A failure is kept to be read, and is flown again: its cause may have been the machine's."""
        try:
            record = json.loads(self._path(cell, seed).read_bytes())
            episode = Episode(**record["episode"]) if record["format"] == FORMAT else None
        except (OSError, ValueError, KeyError, TypeError):
            return None
        if episode is None or episode.status in FAILURES:
            return None
        fresh = not isinstance(cell.flown, Bundle) or cell.flown.reads_the_same(episode.reads)
        return episode if fresh else None

    def put(self, cell: Cell, seed: int, episode: Episode) -> None:
        about = {"format": FORMAT, "controller": cell.label, "task": cell.task.name, "seed": seed}
        try:
            files.write_text(self._path(cell, seed), json.dumps(about | {"episode": vars(episode)}))
        except OSError:
            # The cache only saves time, so one that cannot be written is no fault. A folder that the user named is.
            if not self._is_cache:
                raise


def check_size(cells: int, seeds: int) -> None:
    if not isinstance(seeds, int) or not 1 <= seeds <= MAX_SEEDS:
        raise InputError(f"seeds = {seeds!r}: should be a whole number from 1 to {MAX_SEEDS:,}")
    if cells * seeds > MAX_EPISODES:
        raise InputError(f"{cells * seeds:,} episodes are over the limit of {MAX_EPISODES:,}")


def evaluate(
    cells: Sequence[Cell], seeds: int, pool: Pool, store: Store | None, progress: Progress = quietly
) -> list[Results]:
    """Every cell on the same seeds, on MuJoCo. Only what the store lacks is flown."""
    check_size(len(cells), seeds)
    results = [Results(cell, seeds) for cell in cells]
    if store:
        for each, seed in itertools.product(results, range(seeds)):
            if episode := store.get(each.cell, seed):
                each.add(seed, episode, "stored")
    total = len(cells) * seeds
    done = sum(each.origins.total() for each in results)
    if done == total:
        return results
    progress(done, total)
    _compile([each.cell for each in results if each.origins.total() < seeds])
    for job, answer in pool.each(fly, _jobs(results)):
        episode = answer
        if isinstance(answer, Death):
            episode = Episode(answer.status, cause=answer.cause, traceback=answer.traceback)
            if not results[job.cell].failures:  # these are slow to sit through, so say so at once
                print(f"mjquad: {cells[job.cell].label!r} on {job.task.name!r}: {answer.cause}", file=sys.stderr)
        if store:
            store.put(cells[job.cell], job.seed, episode)
        results[job.cell].add(job.seed, episode, "flown")
        progress(done := done + 1, total)
    return results


def _jobs(results: Sequence[Results]) -> Iterator[tuple[Bundle | bytes | None, Job]]:
    for index, each in enumerate(results):
        cell = each.cell
        for seed in np.flatnonzero(each.statuses == "").tolist():
            if isinstance(cell.flown, Controller):
                yield None, Job(index, cell.task, cell.flown, seed)
            else:
                yield cell.flown, Job(index, cell.task, cell.declared.gains, seed)


def _compile(cells: Sequence[Cell]) -> None:
    """Here and once, so that the workers only load from the cache."""
    warm_up()
    for cell in cells:
        if isinstance(cell.flown, Controller) and isinstance(cell.flown.source, Baseline):
            _ = cell.flown.source.address
