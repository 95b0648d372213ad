"""A table as Markdown or HTML, with users' text escaped, and the formats of its cells."""

import html
import re
import shlex
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mjquad.reporting.statistics import Estimate

MISSING = "–"
CRASHED = "†"


class Number(NamedTuple):
    """A cell that is set to the right, and sorted by `value`."""

    text: str
    value: float | None = None

    def __str__(self) -> str:
        return self.text


class Table(NamedTuple):
    """A titled table, in no particular format."""

    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str | Number]]

    @property
    def numeric(self) -> list[int]:
        """The indices of the columns that hold numbers."""
        return [index for index, cell in enumerate(self.rows[0] if self.rows else ()) if isinstance(cell, Number)]


def with_interval(estimate: Estimate, form: str = ".1f") -> Number:
    """An estimate as "value [low, high]", in the format `form`."""
    if estimate["value"] is None:
        return Number(MISSING)
    value, low, high = (f"{estimate[key] or 0:z{form}}".rstrip(".") for key in ("value", "low", "high"))
    return Number(value if estimate["low"] is None else f"{value} [{low}, {high}]", estimate["value"])


def percent(fraction: float) -> Number:
    """A fraction in per cent, to three figures so that one crash in thousands does not round to none."""
    return Number(f"{100 * fraction:.3g} %", fraction)


def marked(text: str, crash_rate: float) -> str:
    """`text`, after CRASHED if any episode crashed or failed. A leading mark keeps numbers aligned."""
    return f"{CRASHED} {text}" if crash_rate else text


def counted(count: int, noun: str) -> str:
    """As in "1 seed" or "2 seeds"."""
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def spans(numbers: Iterable[int]) -> str:
    """Integers as ranges, as in "2-4, 7"."""
    present = set(numbers)
    starts = sorted(number for number in present if number - 1 not in present)
    ends = sorted(number for number in present if number + 1 not in present)
    return ", ".join(f"{a}" if a == b else f"{a}-{b}" for a, b in zip(starts, ends, strict=True))


def overrides_text(overrides: Mapping[str, Any]) -> str:
    """The overrides as key=value words, quoted for a shell."""
    return " ".join(f"{key}={shlex.quote(str(value))}" for key, value in overrides.items())


def shown_overrides(overrides: Mapping[str, Any] | None) -> dict[str, str]:
    """As text. A function is shown by its name."""
    return {key: str(plain(value)) for key, value in (overrides or {}).items()}


def plain(value: Any) -> Any:
    """A value of an override as JSON holds it, with a function's name in its place."""
    if isinstance(value, Mapping):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if callable(value):
        return getattr(value, "__name__", type(value).__name__)
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return value if isinstance(value, int | float | None) else str(value)


def with_overrides(text: str, overrides: Mapping[str, Any] | None) -> str:
    """`text`, followed by the overrides if there are any."""
    return f"{text}, with {overrides_text(overrides)}" if overrides else text


def printable(cell: object) -> str:
    """The text on one line, with control characters replaced by spaces."""
    return "".join(letter if letter.isprintable() else " " for letter in str(cell))


def spelled(text: str, has_glyph: Callable[[str], object]) -> str:
    """The text on one line, with each character that a font lacks as its code point, as in [U+4E2D]."""
    letters = unicodedata.normalize("NFC", printable(text))
    return "".join(letter if has_glyph(letter) else f"[U+{ord(letter):04X}]" for letter in letters)


def markdown_text(cell: str | Number) -> str:
    """The text with Markdown's special characters escaped."""
    if isinstance(cell, Number):
        return cell.text
    # An underscore inside a word is plain text already.
    return re.sub(r"[\\`*\[\]<>&|~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(cell))


def markdown(table: Table) -> str:
    """The table as Markdown, without its title."""
    rule = ["---:" if index in table.numeric else "---" for index in range(len(table.headings))]
    head, *body = ([markdown_text(cell) for cell in row] for row in (table.headings, *table.rows))
    return "".join(f"| {' | '.join(line)} |\n" for line in (head, rule, *body))


def html_table(table: Table) -> str:
    """The table as HTML, without its title, and with a value to sort each number by."""

    def cell(content: str | Number) -> str:
        if isinstance(content, Number):
            value = "" if content.value is None else content.value
            return f'<td class="number" data-value="{value}">{html.escape(content.text)}</td>'
        return f"<td><span>{html.escape(content)}</span></td>"

    kinds = [' class="number"' if index in table.numeric else "" for index in range(len(table.headings))]
    head = "".join(
        f"<th{kind}><button>{html.escape(text)}</button></th>" for kind, text in zip(kinds, table.headings, strict=True)
    )
    body = "\n".join(f"<tr>{''.join(map(cell, row))}</tr>" for row in table.rows)
    return f'<div class="scroll"><table><thead><tr>{head}</tr></thead>\n<tbody>{body}</tbody></table></div>'
