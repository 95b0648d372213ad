"""`mjquad run`"""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import Field

from mjquad.cli.options import (
    ControllerName,
    EngineName,
    GainsName,
    Location,
    Overwrite,
    Seed,
    TaskOptions,
    archive_and_figure,
)
from mjquad.cli.output import Outcome, number, table
from mjquad.control.controller import Controller, default_controller, load_controller
from mjquad.notices import detail
from mjquad.sim.flight import run
from mjquad.sim.run import Run
from mjquad.tasks.metrics import METRICS

EXAMPLE = "mjquad run task=slung_load controller=swing_pid payload.mass=0.3 out=results/heavy"


class Options(TaskOptions):
    """The keys of `mjquad run`."""

    controller: ControllerName = None
    gains: GainsName = None
    seed: Seed = 0
    engine: EngineName = "mujoco"
    out: Location | None = Field(None, description="a folder for run.npz and run.png; or NAME.npz, with NAME.png")
    overwrite: Overwrite = False


def main(options: Options) -> Outcome:
    """Flies one episode, and saves it with a figure if `out` is given."""
    task = options.resolved_task()
    paths = archive_and_figure(options.out, "run", options.overwrite) if options.out else ()
    controller = load_controller(options.controller or default_controller(task), task, options.gains)
    detail(f"gains of {controller.name}: {_gains_source(controller, options.gains)}")
    try:
        flown = run(task, controller, options.seed, options.engine)
    except (Exception, SystemExit) as error:
        if partial := getattr(error, "run", None):
            paths = paths or archive_and_figure(Path(tempfile.mkdtemp(prefix="mjquad-")), "run", False)
            _save(partial, paths, options)
            error.add_note(f"the flight so far is in {paths[0]}")
        raise
    shown: list[Any] = [
        f"{flown.controller} on {task.name}, seed {flown.seed}: {flown.status}, score {flown.score:.1f}"
        + " of 1000" * (not task.hooks.reward),
        table(
            ["metric", "value", ""],
            [(n, number(v), "" if v is None else METRICS[n].unit) for n, v in flown.metrics.items()],
            right=[1],
        ),
    ]
    if drawn := [f"{name}={value:.4g}" for name, value in flown.drawn.items() if not isinstance(value, tuple)]:
        shown.append(f"Drawn: {' '.join(drawn)}")
    if flown.reason:
        shown.insert(1, f"It ended at {flown.time[-1]:.2f} s. {flown.reason}")
    if paths:
        _save(flown, paths, options)
        shown.append(f"Wrote {paths[0]} and {paths[1]}")
    about = {"task": task.name, "controller": flown.controller, "seed": flown.seed, "engine": flown.engine}
    result = {"status": flown.status, "reason": flown.reason, "score": flown.score, "metrics": flown.metrics}
    return Outcome(about | result | {"drawn": flown.drawn, "files": [str(path) for path in paths]}, shown)


def _save(flown: Run, paths: Sequence[Path], options: Options) -> None:
    from mjquad.reporting.flight_figure import flight_figure
    from mjquad.reporting.plotting import save_figure

    flown.save(paths[0])
    save_figure(flight_figure(flown, options.overrides), paths[1])


def _gains_source(controller: Controller, named: str | None) -> str:
    if command := controller.tuning.get("command"):
        return f"{named or 'shipped'}, from {command}"
    return named or ("shipped" if controller.tuning else "its defaults")
