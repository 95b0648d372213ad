"""The leaderboard's files."""

import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from mjquad.benchmark.evaluation.results import Results
from mjquad.benchmark.leaderboard import notes, tables
from mjquad.benchmark.leaderboard.crashes import crash_lines
from mjquad.benchmark.leaderboard.overlays import overlays_of
from mjquad.benchmark.leaderboard.page import page
from mjquad.benchmark.leaderboard.standings import Document
from mjquad.reporting.formats import markdown, markdown_text, write_csv
from mjquad.reporting.latex import latex
from mjquad.tasks.metrics import METRICS

FILES = (
    *(f"leaderboard.{suffix}" for suffix in ("html", "md", "tex", "csv", "json")),
    "rankings.csv",
    "episodes.csv",
    *(f"{figure}.{suffix}" for figure in ("standings", "scores", "flights") for suffix in ("pdf", "svg")),
)
_PARTS = ("value", "low", "high")


def write_all(folder: Path, document: Document, results: Sequence[Results]) -> None:
    from mjquad.benchmark.leaderboard.figures import flights_figure, scores_figure, standings_figure
    from mjquad.reporting.plotting import save_figure

    overlays = overlays_of(results)
    texts = {
        "json": json.dumps(document, indent=1, allow_nan=False) + "\n",
        "md": f"# Leaderboard\n\n{rankings_markdown(document)}\n## Tasks\n\n{tasks_markdown(document)}",
        "tex": _latex(document),
        "html": page(document, overlays),
    }
    for suffix, text in texts.items():
        (folder / f"leaderboard.{suffix}").write_text(text, encoding="utf-8")
    _write_cells(folder / "leaderboard.csv", document)
    _write_rankings(folder / "rankings.csv", document)
    headings = ["controller", "task", "seed", "status", "score", *METRICS]
    write_csv(folder / "episodes.csv", headings, _episodes(results), document)
    figures = standings_figure(document), scores_figure(document), flights_figure(document, overlays)
    for name, figure in zip(("standings", "scores", "flights"), figures, strict=True):
        for suffix in ("pdf", "svg"):
            save_figure(figure, folder / f"{name}.{suffix}")


def rankings_markdown(document: Document, level: int = 2) -> str:
    crashes = crash_lines(document["cells"], document.get("yours", ()))
    parts = [markdown_text(line.strip()) + "\n" for line in (*notes.conditions(document), notes.LEGEND, *crashes)]
    for ranking in document["rankings"]:
        table = tables.ranking_table(document, ranking)
        members = markdown_text(", ".join(ranking["tasks"]))
        parts.append(f"{'#' * level} {markdown_text(table.title)}\n\nOn {members}.\n\n{markdown(table)}")
    return "\n".join(parts)


def tasks_markdown(document: Document) -> str:
    parts = [notes.TASK_LEGEND + "\n"]
    for task in document["tasks"]:
        parts.append(f"### {markdown_text(task['name'])}\n\n{markdown(tables.task_table(document, task))}")
    return "\n".join(parts)


def _latex(document: Document) -> str:
    every = [tables.ranking_table(document, ranking) for ranking in document["rankings"]]
    every += [tables.task_table(document, task) for task in document["tasks"]]
    return latex("leaderboard", every, notes.caption(document))


def estimate_headings(*names: str) -> list[str]:
    return [f"{name}{suffix}" for name in names for suffix in ("", "_low", "_high")]


def estimate_cells(*estimates: Document | None) -> list[float | None]:
    return [estimate[part] if estimate else None for estimate in estimates for part in _PARTS]


def _write_cells(path: Path, document: Document) -> None:
    names = [name for name in METRICS if any(name in cell["metrics"] for cell in document["cells"])]
    plain = ["controller", "task", "crash_rate", "step_time"]
    rows = (
        [*(cell[key] for key in plain), *estimate_cells(cell["score"], *map(cell["metrics"].get, names))]
        for cell in document["cells"]
    )
    write_csv(path, [*plain, *estimate_headings("score", *names)], rows, document)


def _write_rankings(path: Path, document: Document) -> None:
    about = {each["name"]: each for each in document["controllers"]}
    plain = ["rank", "controller", "mean_score", "crash_rate"]
    declared = ["action", "tuning_episodes", "training_samples", "step_time"]
    rows = (
        [
            ranking["name"],
            *map(row.get, plain),
            *estimate_cells(row["score"]),
            *map(about[row["controller"]].get, declared),
        ]
        for ranking in document["rankings"]
        for row in ranking["rows"]
    )
    write_csv(path, ["ranking", *plain, *estimate_headings("score"), *declared], rows, document)


def _episodes(results: Sequence[Results]) -> Iterator[list[Any]]:
    for each in results:
        for seed, (status, score) in enumerate(zip(each.statuses.tolist(), each.scores.tolist(), strict=True)):
            values = (each.metrics[name].item(seed) if name in each.metrics else math.nan for name in METRICS)
            metrics = (None if math.isnan(value) else value for value in values)
            yield [each.cell.label, each.cell.task.name, seed, status, score, *metrics]
