"""Flies the baselines on the benchmark, writes baselines/NAME/results.json, and rewrites the tables in the docs.

    python tools/publish_results.py                       every baseline
    python tools/publish_results.py controllers=pid,mpc   only these; the others' results stay as they are
    python tools/publish_results.py controllers=none      only the tables

A run that was killed resumes. Run it on a quiet machine, since it also publishes each controller's time for a step.
"""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import Field

from mjquad import files
from mjquad.benchmark.evaluation.cells import Entry, cells_of
from mjquad.benchmark.evaluation.pool import Pool
from mjquad.benchmark.evaluation.results import SEEDS, Results, evaluate
from mjquad.benchmark.evaluation.store import Store
from mjquad.benchmark.leaderboard import notes, tables
from mjquad.benchmark.leaderboard.published import Published
from mjquad.benchmark.leaderboard.standings import Document, standings
from mjquad.benchmark.leaderboard.writing import rankings_markdown, tasks_markdown
from mjquad.cli import evaluating
from mjquad.cli.options import run_tool
from mjquad.cli.output import progress
from mjquad.control.registry import baseline_names
from mjquad.errors import InputError, unknown
from mjquad.model.spec import LISTED, Spec, means_none
from mjquad.notices import notice
from mjquad.reporting.formats import markdown
from mjquad.tasks.catalogue import load_task, task_names
from mjquad.tasks.spec import Task

ROOT = Path(__file__).parents[1]


class Options(Spec):
    """The script's keys."""

    controllers: Annotated[tuple[str, ...], LISTED] = Field((), description="(default: every baseline)")
    workers: evaluating.Workers = None
    cluster: evaluating.Cluster = None


def publish(
    root: Path,
    names: Sequence[str],
    again: Sequence[str],
    tasks: Sequence[Task],
    seeds: int,
    pool: Pool,
) -> None:
    """Flies the baselines in `again`, and tabulates all of `names`."""
    published, store = Published(root / "baselines"), Store(root / "results")
    everything: list[Results] = []
    stale = []
    for name in names:
        cells, refusals = cells_of(name, Entry(name), tasks, pool)
        if not cells:
            notice(f"left out, as it flies no task: {refusals[0]}")
            continue
        if name in again:
            with progress(f"{name:<20}", lazy=True) as report:
                flown = evaluate(cells, seeds, pool, store, report)
            for each in flown:
                for _, episode in each.failures.values():
                    raise InputError(f"{name} failed on {each.cell.task.name}: {episode.cause}")
            published.put(name, flown)
        found = [results for cell in cells if (results := published.get(cell, seeds))]
        everything += found
        if len(found) < len(cells):
            stale.append(name)
    if stale:
        raise InputError(f"the tables were not rewritten; first publish controllers={','.join(stale)}")
    document: Document = standings(everything, tasks) | {"overrides": {}}
    files.replace_marked(root / "README.md", {"standings": _standings(document)})
    results_text = f"{rankings_markdown(document, 3)}\n{tasks_markdown(document)}"
    files.replace_marked(root / "docs/leaderboard.md", {"results": results_text})


def _standings(document: Document) -> str:
    parts = [markdown(tables.ranking_table(document, document["rankings"][0], everyone=True))]
    parts.append(" ".join([*notes.conditions(document), notes.LEGEND]) + "\n")
    if len(document["rankings"]) > 1:
        groups = tables.groups_table(document)
        parts.append(f"{groups.title}:\n\n{markdown(groups)}")
    return "\n".join(parts)


def main(chosen: Options) -> None:
    """Publishes the chosen baselines on the whole benchmark."""
    names = baseline_names()
    again = [name for name in chosen.controllers or names if not means_none(name)]
    for name in set(again) - set(names):
        raise unknown("baseline", name, names)
    with Pool(chosen.workers, chosen.cluster) as pool:
        publish(ROOT, names, again, [load_task(name) for name in task_names()], SEEDS, pool)


if __name__ == "__main__":
    sys.exit(run_tool(main, Options, __doc__))
