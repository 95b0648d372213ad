"""A paper's findings as two tables."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from mjquad.benchmark.papers.findings import Row
from mjquad.benchmark.papers.study import CONSTANT, PAPER, TUNED
from mjquad.reporting.formats import MISSING, Number, Table, markdown


def claims_table(paper: Mapping[str, Any]) -> Table:
    """Each claimed lead: as published, and as found in each setting."""
    rows = [
        [
            f"{row['better']} over {row['rival']}",
            Number(MISSING if row["published"] is None else f"{_percent(row['published'])} %"),
            *(_lead(row[setting]) for setting in (PAPER, CONSTANT, TUNED)),
        ]
        for row in paper["claims"]
    ]
    headings = ["Measure", "Lead of", "Published", "Paper preset", "Against the best constant", "Each at its best"]
    return Table(f"{paper['title']}: the claims", headings, _headed(paper["claims"], rows))


def numbers_table(paper: Mapping[str, Any]) -> Table:
    """Each measure: as published, and as found with the paper's gains and with tuned ones."""
    rows = [
        [
            row["controller"],
            Number(MISSING if row["published"] is None else f"{row['published']:g}"),
            _mean(row[PAPER]),
            row["verdict"] or "",
            _mean(row[TUNED]),
        ]
        for row in paper["numbers"]
    ]
    headings = ["Measure", "Controller", "Published", "Paper preset", "Verdict", "Tuned"]
    return Table(f"{paper['title']}: the numbers", headings, _headed(paper["numbers"], rows))


def conditions(document: Mapping[str, Any]) -> str:
    """Sentences on the engine, the seeds and the rules of the verdicts."""
    engine = "MuJoCo" if document["engine"] == "mujoco" else "the Kane engine (landings on MuJoCo)"
    flown = f"Flown on {engine}, on evaluation seeds 0 to {document['seeds'] - 1}."
    return f"{flown} Brackets hold 95 % intervals, unless both ends round alike. {document['rules']}"


def claims_markdown(paper: Mapping[str, Any]) -> str:
    """The table of claims, followed by the paper's notes."""
    return "\n".join([markdown(claims_table(paper)), *(f"{note}\n" for note in paper["notes"])])


def headlines_markdown(paper: Mapping[str, Any]) -> str:
    """The same, of its main claims alone."""
    return claims_markdown({**paper, "claims": [row for row in paper["claims"] if row["headline"]]})


def page(document: Mapping[str, Any], paper: Mapping[str, Any], pictures: Iterable[str]) -> str:
    """One paper's findings as a Markdown page that shows the image files `pictures`."""
    parts = [f"# {paper['title']}\n", f"{conditions(document)}\n", "## Claims\n", claims_markdown(paper)]
    parts += ["## Numbers\n", markdown(numbers_table(paper))]
    return "\n".join([*parts, *(f"![{paper['title']}]({name})\n" for name in pictures)])


def _headed(found: Iterable[Row], rows: Iterable[list[Any]]) -> list[list[Any]]:
    """Names each measure once, on the first of its rows."""
    names = [f"{row['experiment']}: {row['measure']}" for row in found]
    return [["" if name == last else name, *row] for name, last, row in zip(names, ["", *names], rows, strict=False)]


def _figures(value: float) -> str:
    return np.format_float_positional(round(value, 6) + 0.0, precision=3, fractional=False, trim="-")


def _percent(share: float) -> str:
    return f"{round(100 * share, 1 if abs(share) < 0.1 else 0) + 0.0:g}"


def _interval(ours: Row, form: Callable[[float], str]) -> str:
    if ours["low"] is None or form(ours["low"]) == form(ours["high"]):
        return ""
    return f" [{form(ours['low'])}, {form(ours['high'])}]"


def _mean(ours: Row | None) -> Number:
    if ours is None:
        return Number(MISSING)
    if ours["failed"] == ours["samples"]:
        return Number("all failed")
    if ours["never"] + ours["failed"] == ours["samples"]:
        text = "never"
    else:
        text = ("≥ " if ours["never"] else "") + _figures(ours["value"]) + _interval(ours, _figures)
    return Number(f"{text}; {ours['failed']} of {ours['samples']} failed" if ours["failed"] else text, ours["value"])


def _lead(ours: Row | None) -> Number:
    if ours is None:
        return Number(MISSING)
    if ours["value"] is None:
        return Number(f"no ratio: {ours['verdict']}")
    rival = f" over {ours['rival']}" if "rival" in ours else ""
    return Number(f"{_percent(ours['value'])} %{_interval(ours, _percent)}{rival}: {ours['verdict']}", ours["value"])
