"""Chooses the tasks and controllers, and takes each cell's results from those published, stored or flown now."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from mjquad import files
from mjquad.benchmark.evaluation.cells import Cell, Entry, cells_of, entries_of, labelled
from mjquad.benchmark.evaluation.pool import TIMEOUT, Pool
from mjquad.benchmark.evaluation.results import SEEDS, Progress, Results, check_size, evaluate, quietly
from mjquad.benchmark.evaluation.store import Store
from mjquad.benchmark.leaderboard.published import Published, compare
from mjquad.benchmark.leaderboard.standings import Document, standings
from mjquad.benchmark.leaderboard.tables import ranking_table
from mjquad.benchmark.leaderboard.writing import FILES, write_all
from mjquad.benchmark.reports import check_folder, write_reports
from mjquad.control.controller import ControllerLike
from mjquad.control.gains import GainsLike
from mjquad.control.registry import baseline_names
from mjquad.errors import InputError
from mjquad.notices import detail
from mjquad.reporting.formats import markdown, shown_overrides
from mjquad.tasks.catalogue import Overrides, TaskLike, load_task, task_names
from mjquad.tasks.spec import Task


@dataclasses.dataclass(frozen=True, repr=False)
class Leaderboard:
    """`document` is what leaderboard.json holds, `results` has every episode, and `files` are the reports."""

    document: Document
    results: Sequence[Results]
    files: Sequence[Path] = ()

    @property
    def scores(self) -> dict[str, dict[str, float]]:
        """Each mean score, by controller and then by task."""
        scores: dict[str, dict[str, float]] = {}
        for each in self.results:
            scores.setdefault(each.cell.label, {})[each.cell.task.name] = float(each.scores.mean())
        return scores

    def __str__(self) -> str:
        """The first ranking, as Markdown."""
        return markdown(ranking_table(self.document, self.document["rankings"][0], everyone=True))


def leaderboard(
    controller: ControllerLike | Sequence[ControllerLike | tuple[ControllerLike, GainsLike]] = (),
    *,
    gains: GainsLike = None,
    tasks: Sequence[TaskLike] | None = None,
    controllers: Sequence[ControllerLike] | None = None,
    seeds: int = SEEDS,
    overrides: Overrides | None = None,
    recompute: bool = False,
    out: files.Source | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    cluster: str | None = None,
    timeout: float = TIMEOUT,
    published: Published | None = None,
    progress: Progress = quietly,
) -> Leaderboard:
    """Ranks `controller`, one or several, among `controllers`, which are all the baselines unless given.

    The arguments are the keys of `mjquad leaderboard`, and docs/leaderboard.md describes them.
    """
    check_size(1, seeds)
    folder, published = None if out is None else Path(out), published or Published()
    if folder:
        check_folder(folder, FILES, overwrite)
    chosen, left_out = _tasks(tasks, overrides)
    own = entries_of(controller, gains)
    named = own + entries_of(controllers or [])
    entries = labelled(named + [Entry(name) for name in baseline_names() if controllers is None])
    with Pool(workers, cluster, timeout) as pool:
        cells = _cells(entries, named, chosen, pool, left_out)
        found = {} if recompute else published.still_valid(cells, seeds, pool, progress)
        detail(f"{len(found)} of {len(cells)} cells are taken from the published results")
        store = None if recompute and not folder else Store(folder, afresh=recompute)
        flown = evaluate([cell for cell in cells if cell not in found], seeds, pool, store, progress)
        check = compare(flown, published, pool) if recompute else None
    found |= {each.cell: each for each in flown}
    results = [found[cell] for cell in cells]
    document = standings(results, chosen) | {
        "yours": [label for label, entry in entries.items() if entry in own],
        "overrides": shown_overrides(overrides),
        "left_out": left_out,
        "recomputed": check,
    }
    written = write_reports(folder, document, lambda draft: write_all(draft, document, results)) if folder else []
    return Leaderboard(document, results, written)


def _tasks(given: Sequence[TaskLike] | None, overrides: Overrides | None) -> tuple[list[Task], dict[str, str]]:
    """The tasks, and why the overrides rule out each of those that the user did not name."""
    tasks: dict[str, Task] = {}
    left_out = {}
    for name in task_names() if given is None else [given] if isinstance(given, str) else given:
        try:
            task = load_task(name, overrides)
        except InputError as error:
            if given is not None:
                raise
            left_out[str(name)] = str(error)
            continue
        if tasks.setdefault(task.name, task) != task:
            raise InputError(f"two different tasks are named {task.name}; give one another name = in its file")
    if not tasks:
        raise InputError(next(iter(left_out.values()), "there are no tasks to fly"))
    return list(tasks.values()), left_out


def _cells(
    entries: dict[str, Entry], named: Sequence[Entry], tasks: Sequence[Task], pool: Pool, left_out: dict[str, str]
) -> list[Cell]:
    """Notes in `left_out` why each baseline that flies none of the tasks is absent."""
    cells = []
    for label, entry in entries.items():
        own, refusals = cells_of(label, entry, tasks, pool)
        if not own and entry in named:
            raise InputError(refusals[0])
        if not own:
            left_out[label] = refusals[0]
        cells += own
    if not cells:
        raise InputError("there are no controllers to rank; name one with controller=")
    return cells
