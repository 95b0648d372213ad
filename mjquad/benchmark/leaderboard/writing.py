"""The leaderboard's files."""

import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from mjquad.benchmark.evaluation.results import Results
from mjquad.benchmark.leaderboard import notes, tables
from mjquad.benchmark.leaderboard.overlays import overlays_of
from mjquad.benchmark.leaderboard.page import page
from mjquad.benchmark.leaderboard.standings import Document
from mjquad.benchmark.reports import estimate_columns, write_csv, write_files
from mjquad.reporting.formats import markdown, markdown_text
from mjquad.reporting.latex import latex
from mjquad.tasks.metrics import METRICS

FILES = (
    *(f"leaderboard.{suffix}" for suffix in ("html", "md", "tex", "csv", "json")),
    "rankings.csv",
    "episodes.csv",
    *(f"{figure}.{suffix}" for figure in ("standings", "scores", "flights") for suffix in ("pdf", "svg")),
)


def write_all(folder: Path, document: Document, results: Sequence[Results]) -> None:
    """Writes FILES into `folder`."""
    from mjquad.benchmark.leaderboard.figures import flights_figure, scores_figure, standings_figure

    overlays = overlays_of(results)
    texts = {
        "json": json.dumps(document, indent=1, allow_nan=False) + "\n",
        "md": f"# Leaderboard\n\n{rankings_markdown(document)}\n## Tasks\n\n{tasks_markdown(document)}",
        "tex": _latex(document),
        "html": page(document, overlays),
    }
    figures = {"standings": standings_figure(document), "scores": scores_figure(document)}
    write_files(folder, "leaderboard", texts, figures | {"flights": flights_figure(document, overlays)})
    write_csv(folder / "leaderboard.csv", _cell_rows(document), document)
    write_csv(folder / "rankings.csv", _ranking_rows(document), document)
    write_csv(folder / "episodes.csv", _episode_rows(results), document)


def rankings_markdown(document: Document, depth: int = 2) -> str:
    """The notes and every ranking, under headings of this `depth`."""
    crashes = notes.crash_lines(document["cells"], document.get("yours", ()))
    lines = *notes.conditions(document), notes.legend(document), *crashes
    parts = [markdown_text(line.strip()) + "\n" for line in lines]
    for ranking in document["rankings"]:
        table = tables.ranking_table(document, ranking)
        members = markdown_text(", ".join(ranking["tasks"]))
        parts.append(f"{'#' * depth} {markdown_text(table.title)}\n\nOn {members}.\n\n{markdown(table)}")
    return "\n".join(parts)


def tasks_markdown(document: Document) -> str:
    """A legend, and a table for each task."""
    parts = [notes.task_legend(document) + "\n"]
    for task in document["tasks"]:
        parts.append(f"### {markdown_text(task['name'])}\n\n{markdown(tables.task_table(document, task))}")
    return "\n".join(parts)


def _latex(document: Document) -> str:
    every = [tables.ranking_table(document, ranking) for ranking in document["rankings"]]
    every += [tables.task_table(document, task) for task in document["tasks"]]
    return latex("leaderboard", every, notes.caption(document))


def _cell_rows(document: Document) -> Iterator[Document]:
    names = [name for name in METRICS if any(name in cell["metrics"] for cell in document["cells"])]
    for cell in document["cells"]:
        row = {key: cell[key] for key in ("controller", "task", "crash_rate", "step_time")}
        for name in ("score", *names):
            row |= estimate_columns(name, cell["score"] if name == "score" else cell["metrics"].get(name))
        yield row


def _ranking_rows(document: Document) -> Iterator[Document]:
    keys = ("action", "tuning_episodes", "training_samples", "step_time")
    declared = {each["name"]: {key: each[key] for key in keys} for each in document["controllers"]}
    for ranking in document["rankings"]:
        for row in ranking["rows"]:
            standing = {key: row[key] for key in ("rank", "controller", "mean_score", "crash_rate")}
            score = estimate_columns("score", row["score"])
            yield {"ranking": ranking["name"], **standing, **score, **declared[row["controller"]]}


def _episode_rows(results: Sequence[Results]) -> Iterator[Document]:
    for each in results:
        cell = {"controller": each.cell.label, "task": each.cell.task.name}
        for seed, (status, score) in enumerate(zip(each.statuses.tolist(), each.scores.tolist(), strict=True)):
            measured = {
                name: column.item(seed) for name, column in each.metrics.items() if not math.isnan(column[seed])
            }
            yield cell | {"seed": seed, "status": status, "score": score} | dict.fromkeys(METRICS) | measured
