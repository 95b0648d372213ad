"""What the commands that fly many episodes share: their keys and their tables."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field
from rich.console import RenderableType

from mjquad.benchmark.evaluation.pool import MAX_WORKERS
from mjquad.benchmark.evaluation.results import MAX_SEEDS
from mjquad.cli.options import Location
from mjquad.cli.output import console, table
from mjquad.reporting.formats import Table, printable

Seeds = Annotated[int, Field(ge=1, le=MAX_SEEDS, description="how many; every controller flies the same, from 0 up")]
Workers = Annotated[int | None, Field(ge=1, le=MAX_WORKERS, description="processes (default: one for each core)")]
Cluster = Annotated[str | None, Field(description="a Dask scheduler's address, to fly there instead")]
Timeout = Annotated[float, Field(ge=0.1, le=1e6, description="seconds for any one call of your controller")]
Folder = Annotated[Location | None, Field(description="a folder for the reports and the episodes; a rerun resumes")]
Replace = Annotated[bool, Field(description="replace files in out= that you wrote or edited yourself")]
OneGains = Annotated[str | None, Field(description="a preset, or a file of gains or weights, for a single controller=")]


def titled_tables(*reports: Table) -> list[RenderableType]:
    """Each table under its title, as narrow as the terminal needs."""
    parts: list[RenderableType] = []
    for report in reports:
        rows = [[printable(cell) for cell in row] for row in report.rows]
        drawn = table([printable(heading) for heading in report.headings], rows, report.numeric)
        needed = sum(2 + max(map(len, column)) for column in zip(report.headings, *rows, strict=True))
        drawn.show_edge, drawn.padding = False, (0, int(needed <= console().width), 0, 0)
        for heading, column in zip(report.headings, drawn.columns, strict=True):
            column.no_wrap = heading in ("controller", "score") and needed < 1.3 * console().width
        parts += [printable(report.title), drawn, ""]
    return parts


def origins(document: Mapping[str, Any]) -> str:
    """A sentence that counts the published, stored and newly flown episodes."""
    words = {"published": "published", "stored": "from earlier runs", "flown": "flown now"}
    return f"Episodes: {', '.join(f'{n:,} {words[origin]}' for origin, n in document['episodes'].items() if n)}."
