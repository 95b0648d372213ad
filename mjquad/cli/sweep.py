"""`mjquad sweep`"""

import contextlib
import math
import tomllib
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field

from mjquad.benchmark.evaluation.pool import TIMEOUT
from mjquad.benchmark.evaluation.results import SEEDS
from mjquad.benchmark.leaderboard import notes
from mjquad.benchmark.sweep import MAX_VALUES, crash_notes, limits_table, points_table, sweep
from mjquad.cli.evaluating import Cluster, Folder, OneGains, Replace, Seeds, Timeout, Workers, origins, titled_tables
from mjquad.cli.options import ControllerNames, TaskOptions
from mjquad.cli.output import Outcome, progress
from mjquad.reporting.formats import printable

EXAMPLE = "mjquad sweep task=hover controller=pid,adrc field=sensors.delay values=0:0.1:6 out=results"


def _number(text: str) -> Any:
    """A finite number if `text` is one, and else the text, for the task to judge."""
    for kind in (int, float):
        with contextlib.suppress(ValueError, OverflowError):
            if math.isfinite(value := kind(text)):
                return value
    return text


def _values(given: Any) -> Any:
    if not isinstance(given, str):
        return given
    if "[" in given:  # some are ranges
        with contextlib.suppress(tomllib.TOMLDecodeError):
            return tomllib.loads(f"values = [{given}]")["values"]
    if given.count(":") != 2 or "," in given:
        return [_number(part.strip()) for part in given.split(",")]
    first, last, count = map(_number, given.split(":"))
    if isinstance(first, str) or isinstance(last, str) or not isinstance(count, int) or not 2 <= count <= MAX_VALUES:
        raise ValueError(f"should be FIRST:LAST:COUNT, with a count from 2 to {MAX_VALUES}")
    return [_number(f"{value:.12g}") for value in np.linspace(float(first), float(last), count)]


class Options(TaskOptions):
    """The keys of `mjquad sweep`."""

    field: str = Field(description="a task field's dotted name: wind.speed, sensors.delay, mismatch.mass, ...")
    values: Annotated[tuple[Any, ...], BeforeValidator(_values)] = Field(
        description="from easy to hard, as 0,2,5 or FIRST:LAST:COUNT; or ranges, as [[0,2],[0,5]]"
    )
    controller: ControllerNames = Field(
        (), description="baselines, file.py:Class or NAME@GAINS, as a,b (default: one that suits)"
    )
    gains: OneGains = None
    seeds: Seeds = SEEDS
    out: Folder = None
    overwrite: Replace = False
    workers: Workers = None
    cluster: Cluster = None
    timeout: Timeout = TIMEOUT


def main(options: Options) -> Outcome:
    """Flies the sweep, and gives the command that replays each controller's worst seed."""
    with progress("Flying", lazy=True) as report:
        document = sweep(**dict(options), progress=report)
    lines = [notes.caption(document), origins(document), *crash_notes(document)]
    lines.append("Each one's worst seed; with viewer in place of run, you can watch it:")
    lines += [f"  {curve['replay']}" for curve in document["curves"]]
    if options.out:
        lines.append(f"Wrote {options.out / 'sweep.pdf'}, with tables beside it.")
    tables = titled_tables(points_table(document), limits_table(document))
    return Outcome(document, [*tables, *map(printable, lines)])
