"""`mjquad tune`"""

import shlex
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from mjquad import files
from mjquad.benchmark.evaluation.pool import TIMEOUT, Pool
from mjquad.benchmark.evaluation.trials import mapper_for
from mjquad.cli.evaluating import Cluster, Timeout, Workers
from mjquad.cli.options import Location, Overwrite, WithOverrides, command_line
from mjquad.cli.output import Outcome, progress, table
from mjquad.control.controller import load_controller
from mjquad.learning.tuning.objective import Objective
from mjquad.learning.tuning.search import BUDGET, CONFIRMATION_SEEDS, MARGIN, MAX_BUDGET, tune
from mjquad.model.spec import LISTED, LOWER, Positive
from mjquad.tasks.catalogue import load_task

EXAMPLE = "mjquad tune controller=pid task=hover,gust vehicle=my_drone.toml out=my_pid.toml"
_ON_BOUNDS = "These gains ended on a bound, so a wider range may do better: {}."


class Options(WithOverrides):
    """The keys of `mjquad tune`."""

    controller: str = Field(description="a baseline, or file.py:Class with gain_ranges")
    task: Annotated[tuple[str, ...], LISTED] = Field(
        ("hover",), description="one or more tasks, to share one set of gains"
    )
    episodes: int = Field(BUDGET, ge=1, le=MAX_BUDGET, description="the budget")
    objective: Annotated[str, LOWER] = Field("score", description="score, or a metric to lower")
    limits: dict[str, Positive] = Field({}, description="upper limits on metrics, as in limits.peak_deviation=1.1")
    margin: int = Field(MARGIN, ge=0, le=20, description="control steps of delay that the gains must also bear")
    gains: str | None = Field(None, description="a preset or a gains file to start from (default: what run would fly)")
    seed: int = Field(0, ge=0, lt=2**32, description="of the search; it never flies an evaluation seed")
    engine: Annotated[str | None, LOWER] = Field(None, description="(default: kane wherever the task allows)")
    out: Location | None = Field(None, description="the gains file, or a folder for it (default: CONTROLLER-TASK.toml)")
    overwrite: Overwrite = False
    workers: Workers = None
    cluster: Cluster = None
    timeout: Timeout = TIMEOUT


def main(options: Options) -> Outcome:
    """Tunes the gains and writes them. It fails if a limit is not met."""
    tasks = [load_task(name, options.overrides) for name in options.task]
    name = load_controller(options.controller, tasks[0], options.gains).name
    out = options.out or Path()
    if out.suffix.lower() != ".toml":
        out /= f"{name}-{tasks[0].name}.toml"
    files.check_free(out, overwrite=options.overwrite)
    objective = Objective(options.objective, options.limits)
    with Pool(options.workers, options.cluster, options.timeout) as pool, progress(f"Tuning {name}") as report:
        mapper = mapper_for(options.controller, pool, any(task.hooks for task in tasks))
        keys = options.model_dump(include={"controller", "episodes", "seed", "engine", "margin"})
        tuned = tune(**keys, tasks=tasks, objective=objective, start=options.gains, mapper=mapper, progress=report)
    record = {"command": command_line("tune", options), **tuned.tuning}
    tuned.model_copy(update={"tuning": record}).write(out)
    before, after = record["before"], record["after"]
    missed = [name for name, limit in options.limits.items() if after[name] == "never" or after[name] > limit]
    shown: list[Any] = [
        table(["gain", "value"], tuned.gains.items()),
        table(
            [f"on MuJoCo, {CONFIRMATION_SEEDS} new seeds", "before", "after"],
            [(key, before[key], after[key]) for key in after],
            right=[1, 2],
        ),
        *(f"The limit on {name} is not met on every seed." for name in missed),
        *([_ON_BOUNDS.format(", ".join(record["on_bounds"]))] if record["on_bounds"] else []),
        *(["Some of those flights did not end well."] if after["failures"] else []),
        f"Wrote {out}. Fly it with gains={shlex.quote(str(out))}",
    ]
    return Outcome({"file": str(out), "controller": name, "gains": tuned.gains, **record}, shown, failed=bool(missed))
