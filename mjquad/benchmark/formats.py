"""A table as Markdown, LaTeX, HTML or CSV. In each, a user's text stays text."""

import csv
import html
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mjquad.benchmark.statistics import Estimate

MISSING = "–"


class Number(NamedTuple):
    """A cell that is set to the right, and sorted by `value`."""

    text: str
    value: float | None = None

    def __str__(self) -> str:
        return self.text


class Table(NamedTuple):
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str | Number]]

    @property
    def numeric(self) -> list[int]:
        return [index for index, cell in enumerate(self.rows[0] if self.rows else ()) if isinstance(cell, Number)]


def with_interval(estimate: Estimate, form: str = ".1f") -> Number:
    if estimate["value"] is None:
        return Number(MISSING)
    value, low, high = (f"{estimate[key] or 0:{form}}".rstrip(".") for key in ("value", "low", "high"))
    return Number(value if estimate["low"] is None else f"{value} [{low}, {high}]", estimate["value"])


def percent(fraction: float) -> Number:
    """One crash in thousands does not round to none."""
    return Number(f"{100 * fraction:.3g} %", fraction)


def printable(cell: object) -> str:
    """On one line, with no control character for a terminal to obey."""
    return "".join(letter if letter.isprintable() else " " for letter in str(cell))


def markdown_text(cell: str | Number) -> str:
    if isinstance(cell, Number):
        return cell.text
    # An underscore inside a word is plain text already.
    return re.sub(r"[\\`*\[\]<>&|~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(cell))


def markdown(table: Table) -> str:
    rule = ["---:" if index in table.numeric else "---" for index in range(len(table.headings))]
    head, *body = ([markdown_text(cell) for cell in row] for row in (table.headings, *table.rows))
    return "".join(f"| {' | '.join(line)} |\n" for line in (head, rule, *body))


_LATEX = str.maketrans(
    {letter: rf"\{letter}" for letter in "&%$#_{}"}
    | {letter: f"{{{letter}}}" for letter in "[]*"}  # after \\, these would be read as its argument
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "µ": r"\textmu{}", MISSING: "--"}
)


def latex(table: Table) -> str:
    """A float that needs the booktabs and adjustbox packages."""
    columns = "".join("r" if index in table.numeric else "l" for index in range(len(table.headings)))
    head, *body = (" & ".join(map(_latex_text, row)) + r" \\" for row in (table.headings, *table.rows))
    lines = [r"\begin{table}[htbp]", r"\centering", rf"\caption{{{_latex_text(table.title)}}}"]
    lines += [r"\begin{adjustbox}{max width=\linewidth}", rf"\begin{{tabular}}{{{columns}}}", r"\toprule", head]
    lines += [r"\midrule", *body, r"\bottomrule", r"\end{tabular}", r"\end{adjustbox}", r"\end{table}"]
    return "\n".join(lines) + "\n"


def _latex_text(cell: object) -> str:
    return printable(cell).translate(_LATEX)


def html_table(table: Table) -> str:
    def cell(content: str | Number) -> str:
        if isinstance(content, Number):
            value = "" if content.value is None else content.value
            return f'<td class="number" data-value="{value}">{html.escape(content.text)}</td>'
        return f"<td>{html.escape(content)}</td>"

    kinds = [' class="number"' * (index in table.numeric) for index in range(len(table.headings))]
    head = "".join(
        f"<th{kind}><button>{html.escape(text)}</button></th>" for kind, text in zip(kinds, table.headings, strict=True)
    )
    body = "\n".join(f"<tr>{''.join(map(cell, row))}</tr>" for row in table.rows)
    return f'<div class="scroll"><table><thead><tr>{head}</tr></thead>\n<tbody>{body}</tbody></table></div>'


def write_csv(path: Path, headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe. None is an empty cell."""

    def inert(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell

    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(inert, headings))
        writer.writerows(map(inert, row) for row in rows)
