"""The leaderboard as one HTML page that needs no other file and no network."""

import html
import json
import string
from collections.abc import Iterable
from pathlib import Path

from mjquad.benchmark.evaluation.episodes import SHOWN_SEED
from mjquad.benchmark.leaderboard import notes, tables
from mjquad.benchmark.leaderboard.overlays import Overlays, shown_first
from mjquad.benchmark.leaderboard.standings import Document
from mjquad.reporting.formats import html_table, spans


def page(document: Document, overlays: Overlays) -> str:
    """The HTML page, with its script and data inline."""
    tasks = [task for task in document["tasks"] if task["name"] in overlays]
    drawn = [overlays[task["name"]] | {"shown": shown_first(document, task["name"])} for task in tasks]
    data = {"tasks": drawn, "yours": document["yours"]}
    conditions = notes.conditions(document) + (notes.verdict(document["recomputed"]) if document["recomputed"] else [])
    template, script = (Path(__file__).with_suffix(suffix).read_text(encoding="utf-8") for suffix in (".html", ".js"))
    return string.Template(template).substitute(
        notes=_paragraphs(conditions),
        yours="\n".join(_yours(document, name) for name in document["yours"]),
        legend=html.escape(notes.legend(document)),
        task_legend=html.escape(notes.task_legend(document)),
        ranking_options=_options(map(tables.title_of, document["rankings"])),
        rankings="\n".join(_ranking(document, ranking) for ranking in document["rankings"]),
        task_options=_options(task["name"] for task in tasks),
        tasks="\n".join(_task(document, task) for task in tasks),
        failures=_failures(document),
        seed=SHOWN_SEED,
        versions=html.escape(", ".join(f"{name} {version}" for name, version in document["versions"].items())),
        # With no "<" in it, nothing in the data can end its element.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
        script=script,
    )


def _paragraphs(lines: Iterable[str]) -> str:
    return "".join(f"<p>{html.escape(line)}</p>" for line in lines)


def _options(names: Iterable[str]) -> str:
    return "".join(f"<option>{html.escape(name)}</option>" for name in names)


def _yours(document: Document, name: str) -> str:
    """Where one of the user's controllers crashes or fails, and its rank on each task."""
    (summary, reasons), ranks = notes.crashes_of(document["cells"], name), tables.own_table(document, name)
    parts = [f"<h2>Yours: {html.escape(name)}</h2>", _paragraphs([summary])]
    if reasons:
        parts.append(f"<ul>{''.join(f'<li>{html.escape(reason)}</li>' for reason in reasons)}</ul>")
    if any(cell["failures"] for cell in document["cells"] if cell["controller"] == name):
        parts.append('<p><a href="#failures">Tracebacks</a></p>')
    legend = html.escape(notes.crash_legend(document))
    parts += ["<h3>Rank on each task</h3>", html_table(ranks), f'<p class="note">{legend}</p>']
    return f'<section class="own">{"".join(parts)}</section>'


def _ranking(document: Document, ranking: Document) -> str:
    table = html_table(tables.ranking_table(document, ranking, everyone=True))
    differences = html_table(tables.pairs_table(ranking, tables.decimals_of(document)))
    pairs = f"<details><summary>Paired differences</summary>{differences}</details>"
    members = _paragraphs([f"On {', '.join(ranking['tasks'])}."])
    return f'<section class="ranking">{members}{table}{pairs if ranking["pairs"] else ""}</section>'


def _task(document: Document, task: Document) -> str:
    about = _paragraphs([". ".join(filter(None, [task["description"], f"Vehicle: {task['vehicle']}."]))])
    return f'<section class="task">{about}{html_table(tables.task_table(document, task, every_metric=True))}</section>'


def _failures(document: Document) -> str:
    parts = []
    for cell in document["cells"]:
        for failure in cell["failures"]:
            seeds = f"{'seeds' if len(failure['seeds']) > 1 else 'seed'} {spans(failure['seeds'])}"
            summary = html.escape(f"{cell['controller']} on {cell['task']}, {seeds}: {failure['cause']}")
            parts.append(
                f"<details><summary>{summary}</summary><pre>{html.escape(failure['traceback'])}</pre></details>"
            )
    return '<h2 id="failures">Failed episodes</h2>' + "\n".join(parts) if parts else ""
