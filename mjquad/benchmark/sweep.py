"""Score against one field of a task, for several controllers, and where each fails."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mjquad import files
from mjquad.benchmark.evaluation.cells import cells_of, entries_of, labelled
from mjquad.benchmark.evaluation.pool import TIMEOUT, Pool
from mjquad.benchmark.evaluation.results import SEEDS, Progress, Results, check_size, evaluate, quietly
from mjquad.benchmark.evaluation.store import Store
from mjquad.benchmark.leaderboard.notes import caption, crash_lines
from mjquad.benchmark.leaderboard.standings import Document, about, summary
from mjquad.benchmark.leaderboard.tables import decimals_of, score_of
from mjquad.benchmark.replay_command import replay_command
from mjquad.benchmark.reports import check_folder, estimate_columns, write_csv, write_files, write_reports
from mjquad.control.controller import ControllerLike, default_controller
from mjquad.control.gains import GainsLike
from mjquad.errors import InputError
from mjquad.reporting.formats import (
    MISSING,
    Number,
    Table,
    markdown,
    markdown_text,
    marked,
    percent,
    plain,
    shown_overrides,
)
from mjquad.reporting.latex import latex
from mjquad.tasks.catalogue import Overrides, load_task

MAX_VALUES = 200
FILES = tuple(f"sweep.{suffix}" for suffix in ("md", "tex", "csv", "json", "pdf", "svg"))


def sweep(
    task: files.Source,
    field: str,
    values: Sequence[Any],
    controller: ControllerLike | Sequence[ControllerLike] = (),
    *,
    gains: GainsLike = None,
    seeds: int = SEEDS,
    overrides: Overrides | None = None,
    out: files.Source | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    cluster: str | None = None,
    timeout: float = TIMEOUT,
    progress: Progress = quietly,
) -> Document:
    """Flies each controller with `field` at each of `values`, which go from easy to hard. Returns sweep.json's content.

    The arguments are the keys of `mjquad sweep`, and docs/leaderboard.md describes them.
    """
    field, overrides, folder = field.lower(), dict(overrides or {}), None if out is None else Path(out)
    if not 1 <= len(values) <= MAX_VALUES:
        raise InputError(f"there are {len(values)} values, and there should be from 1 to {MAX_VALUES}")
    if field in overrides:
        raise InputError(f"{field} is swept, so it cannot be set too")
    check_size(len(values), seeds)
    if folder:
        check_folder(folder, FILES, overwrite)
    changes, values = [overrides | {field: value} for value in values], [plain(value) for value in values]
    tasks = [load_task(task, each) for each in changes]
    entries = labelled(entries_of(controller or default_controller(tasks[0]), gains))
    with Pool(workers, cluster, timeout) as pool:
        cells = []
        for label, entry in entries.items():
            own, refusals = cells_of(label, entry, tasks, pool)
            if refusals:
                raise InputError(refusals[0])
            cells += own
        results = evaluate(cells, seeds, pool, Store(folder), progress)
    curves = []
    for label, entry in entries.items():
        flown = [each for each in results if each.cell.label == label]
        index, seed = _worst(flown)
        ending = {"status": str(flown[index].statuses[seed]), "score": float(flown[index].scores[seed])}
        worst, replay = (
            {"value": values[index], "seed": seed, **ending},
            replay_command(task, entry, seed, changes[index]),
        )
        curves.append(_curve(label, values, flown) | {"worst": worst, "replay": replay})
    swept = {"task": tasks[0].name, "field": field, "values": values, "main_metric": tasks[0].metrics.main}
    document = {"kind": "sweep", **about(results), **swept, "overrides": shown_overrides(overrides), "curves": curves}
    written = write_reports(folder, document, lambda draft: _write(draft, document)) if folder else []
    return document | {"files": [str(path) for path in written]}


def _first_crash(results: Sequence[Results]) -> int | None:
    return next((index for index, each in enumerate(results) if not each.finished.all()), None)


def _worst(results: Sequence[Results]) -> tuple[int, int]:
    """The index of the value, and the seed, that crash first; with no crash, those of the lowest score of all."""
    if (index := _first_crash(results)) is None:
        index = int(np.argmin([each.scores.min() for each in results]))
    return index, int(np.lexsort((results[index].scores, results[index].finished))[0])


def _curve(label: str, values: Sequence[Any], results: Sequence[Results]) -> Document:
    """A score halves when it has fallen by half the size of the first, so one of −100 does at −150."""
    means, failed = [each.scores.mean() for each in results], _first_crash(results)
    halved = next((index for index, mean in enumerate(means) if mean < means[0] - abs(means[0]) / 2), None)
    return {
        "controller": label,
        "fails_at": None if failed is None else values[failed],
        "halves_at": None if halved is None else values[halved],
        "points": [{"value": value, **summary(each)} for value, each in zip(values, results, strict=True)],
    }


def points_table(document: Document) -> Table:
    """Each controller's score at each value of the field."""

    def cell(point: Document) -> Number:
        crashes = f", {percent(point['crash_rate'])} crash" if point["crash_rate"] else ""
        return Number(score_of(point, decimals).text + crashes)

    curves, decimals = document["curves"], decimals_of(document)
    rows: list[list[str | Number]] = [
        [str(value), *(cell(curve["points"][index]) for curve in curves)]
        for index, value in enumerate(document["values"])
    ]
    title = f"Score on {document['task']}"
    return Table(title, [document["field"], *(curve["controller"] for curve in curves)], rows)


def limits_table(document: Document) -> Table:
    """The values at which each controller first crashes, and at which its score halves."""
    rows = [
        [
            marked(curve["controller"], curve["fails_at"] is not None),
            *(MISSING if curve[key] is None else str(curve[key]) for key in ("fails_at", "halves_at")),
        ]
        for curve in document["curves"]
    ]
    halves = "score is 50 % worse at" if document.get("reward_hook") else "score halves at"
    return Table(f"Where each fails, by {document['field']}", ["controller", "first crash at", halves], rows)


def crash_notes(document: Document) -> list[str]:
    """At which values each controller crashed or failed, and why."""
    curves, field = document["curves"], document["field"]
    cells = [point | {"task": f"{field}={point['value']}"} for curve in curves for point in curve["points"]]
    return crash_lines(cells, [curve["controller"] for curve in curves])


def _write(folder: Path, document: Document) -> None:
    from mjquad.benchmark.sweep_figure import sweep_figure

    both = points_table(document), limits_table(document)
    notes = [markdown_text(line.strip()) + "\n" for line in (caption(document), *crash_notes(document))]
    texts = {
        "json": json.dumps(document, indent=1),
        "md": "\n".join([*(f"## {markdown_text(table.title)}\n\n{markdown(table)}" for table in both), *notes]),
        "tex": latex("sweep", both, caption(document)),
    }
    write_files(folder, "sweep", texts, {"sweep": sweep_figure(document)})
    main = document["main_metric"]
    rows = (
        {"controller": point["controller"], document["field"]: point["value"], "crash_rate": point["crash_rate"]}
        | estimate_columns("score", point["score"])
        | estimate_columns(main, point["metrics"].get(main))
        for curve in document["curves"]
        for point in curve["points"]
    )
    write_csv(folder / "sweep.csv", rows, document)
