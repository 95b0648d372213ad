"""What the commands that fly many episodes share: their keys, their progress bar and their tables."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from pydantic import Field
from rich.console import RenderableType

from mjquad.benchmark.evaluation.pool import MAX_WORKERS
from mjquad.benchmark.evaluation.results import MAX_SEEDS, Progress
from mjquad.cli import output
from mjquad.cli.options import Location
from mjquad.reporting.formats import Table, printable

Seeds = Annotated[int, Field(ge=1, le=MAX_SEEDS, description="how many; every controller flies the same, from 0 up")]
Workers = Annotated[int | None, Field(ge=1, le=MAX_WORKERS, description="processes (default: one for each core)")]
Cluster = Annotated[str | None, Field(description="a Dask scheduler's address, to fly there instead")]
Timeout = Annotated[float, Field(ge=0.1, le=1e6, description="seconds for any one call of your controller")]
Folder = Annotated[Location | None, Field(description="a folder for the reports and the episodes; a rerun resumes")]
Replace = Annotated[bool, Field(description="replace files in out= that you wrote or edited yourself")]
OneGains = Annotated[str | None, Field(description="a preset, or a file of gains or weights, for a single controller=")]


@contextlib.contextmanager
def progress_if_any(label: str) -> Iterator[Progress]:
    """A bar that appears only once there is something to fly."""
    with contextlib.ExitStack() as stack:
        bars: list[Progress] = []

        def report(done: int, total: int) -> None:
            if not bars:
                bars.append(stack.enter_context(output.progress(label)))
            bars[0](done, total)

        yield report


def shown(table: Table) -> list[RenderableType]:
    rows = [[printable(cell) for cell in row] for row in table.rows]
    drawn = output.table([printable(heading) for heading in table.headings], rows, table.numeric)
    needed = sum(2 + max(map(len, column)) for column in zip(table.headings, *rows, strict=True))
    drawn.show_edge, drawn.padding = False, (0, int(needed <= output.console().width), 0, 0)
    for heading, column in zip(table.headings, drawn.columns, strict=True):
        column.no_wrap = heading in ("controller", "score") and needed < 1.3 * output.console().width
    return [printable(table.title), drawn, ""]


def origins(document: Mapping[str, Any]) -> str:
    words = {"published": "published", "stored": "from earlier runs", "flown": "flown now"}
    return f"Episodes: {', '.join(f'{n:,} {words[origin]}' for origin, n in document['episodes'].items() if n)}."
