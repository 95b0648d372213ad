"""What a command returns, and how it reaches the terminal. Users' text is never read as markup."""

import contextlib
import dataclasses
import functools
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text


@dataclasses.dataclass(frozen=True)
class Outcome:
    """A command's result: as a JSON document, as text and tables, and whether a check failed."""

    document: Any
    shown: Sequence[RenderableType] = ()
    failed: bool = False


def console(stderr: bool = False) -> Console:
    """A console without markup. In a pipe, lines are not wrapped."""
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else 1000
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, width=width)


def show(*parts: RenderableType) -> None:
    """Prints text and tables on standard output."""
    terminal = console()
    for part in parts:
        terminal.print(part, soft_wrap=isinstance(part, str))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], right: Iterable[int] = ()) -> Table:
    """A table for the terminal. `right` lists the columns to align to the right."""
    result = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for index, heading in enumerate(headings):
        result.add_column(Text(heading), justify="right" if index in set(right) else "left", overflow="fold")
    for row in rows:
        result.add_row(*(Text(str(cell)) for cell in row))
    return result


def number(value: float | None) -> str:
    """A metric to four figures, or "never" for None."""
    return "never" if value is None else f"{value:.4g}"


@contextlib.contextmanager
def progress(label: str, lazy: bool = False) -> Iterator[Callable[[int, int], None]]:
    """A bar on standard error, moved by calling `report(done, total)`. A `lazy` one appears at the first report."""
    from rich import progress as bars

    columns = (bars.TextColumn("{task.description}", markup=False), bars.BarColumn(bar_width=30))
    counts = (bars.MofNCompleteColumn(), bars.TimeElapsedColumn(), bars.TimeRemainingColumn())
    bar = bars.Progress(*columns, *counts, console=console(stderr=True), redirect_stdout=False)
    with contextlib.ExitStack() as stack:
        start = functools.cache(lambda: stack.enter_context(bar).add_task(label, total=None))
        if not lazy:
            start()
        yield lambda done, total: bar.update(start(), completed=done, total=total)
