"""`mjquad leaderboard`"""

from typing import Annotated, Any, Literal

from pydantic import Field
from rich.console import RenderableType

from mjquad.benchmark.evaluation.pool import TIMEOUT
from mjquad.benchmark.evaluation.results import SEEDS
from mjquad.benchmark.leaderboard import notes, tables
from mjquad.benchmark.leaderboard.board import leaderboard
from mjquad.benchmark.leaderboard.standings import Document
from mjquad.cli.evaluating import Cluster, Folder, OneGains, Replace, Seeds, Timeout, Workers, origins, titled_tables
from mjquad.cli.options import ControllerNames, WithOverrides
from mjquad.cli.output import Outcome, progress
from mjquad.model.spec import LISTED, LOWER, means_none
from mjquad.reporting.formats import printable

EXAMPLE = "mjquad leaderboard controller=mine.py:Mine out=results"

Names = Annotated[tuple[str, ...], LISTED]


class Options(WithOverrides):
    """The keys of `mjquad leaderboard`."""

    controller: ControllerNames = Field((), description="yours, as file.py:Class or NAME@GAINS; several as a,b")
    gains: OneGains = None
    tasks: Names = Field((), description="names or TOML files (default: the whole benchmark)")
    controllers: ControllerNames = Field((), description="those to rank against, or none (default: every baseline)")
    seeds: Seeds = SEEDS
    recompute: bool = Field(False, description="fly the published results again, and say whether they match")
    engine: Annotated[Literal["mujoco"], LOWER] = Field("mujoco", description="every ranked score comes from it")
    out: Folder = None
    overwrite: Replace = False
    workers: Workers = None
    cluster: Cluster = None
    timeout: Timeout = TIMEOUT


def main(options: Options) -> Outcome:
    """Ranks the controllers. It fails if recomputed results differ from the published ones."""
    rivals = [name for name in options.controllers if not means_none(name)] if options.controllers else None
    with progress("Flying", lazy=True) as report:
        keys: dict[str, Any] = dict(options) | {"tasks": options.tasks or None, "controllers": rivals}
        del keys["engine"]
        board = leaderboard(**keys, progress=report)
    document, check = board.document, board.document["recomputed"]
    lines = [notes.legend(document), *notes.conditions(document), origins(document)]
    lines += notes.crash_lines(document["cells"], document["yours"])
    lines += notes.verdict(check) if check else []
    if options.out:
        lines.append(f"Wrote {options.out / 'leaderboard.html'}, with tables and figures beside it.")
        lines.append(f"Each run's reports are also kept in {options.out / 'reports'}.")
    else:
        lines.append("Add out=FOLDER for every task's metrics, figures, an HTML page and any tracebacks.")
    return Outcome(
        document | {"files": [str(path) for path in board.files]},
        [*_tables(document), *map(printable, lines)],
        failed=bool(check and check["differing"]),
    )


def _tables(document: Document) -> list[RenderableType]:
    chosen = [tables.ranking_table(document, document["rankings"][0], everyone=True)]
    if len(document["rankings"]) > 1:
        chosen.append(tables.groups_table(document))
    if len(document["tasks"]) == 1:
        chosen.append(tables.task_table(document, document["tasks"][0]))
    else:
        chosen += [tables.own_table(document, name) for name in document["yours"]]
    return titled_tables(*chosen)
