"""`mjquad validate`"""

import collections
import itertools
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field
from rich.table import Table

from mjquad import files
from mjquad.benchmark.validation.check import Check
from mjquad.benchmark.validation.replay import COLUMNS, TAUT, WINDOW, replay
from mjquad.benchmark.validation.suite import default_task, validate
from mjquad.cli.fixed_task import fixed
from mjquad.cli.options import GainsName, Location, Overwrite, Seed, WithOverrides
from mjquad.cli.output import Outcome, table
from mjquad.errors import InputError
from mjquad.logs.log_format import LogFormat
from mjquad.model.spec import LISTED
from mjquad.tasks.catalogue import load_task
from mjquad.tasks.spec import Task

EXAMPLE = "mjquad validate vehicle=crazyflie payload.mass=0.005 payload.cable_length=0.5 out=validation.png"
_FORMATS = (".png", ".pdf", ".svg")
_SPANS_SHOWN = 10
_VERDICTS = {
    "passed": "Passed: {count} of {total}.",
    "failed": "FAILED: {count} of {total}.",
    "inconclusive": "INCONCLUSIVE: {count} of {total} had to be cut short. Name a controller= that flies this vehicle.",
}


class _Job(WithOverrides):
    task: str | None = Field(
        None,
        description="whose vehicle, payload and step to check (default: slung_load, its load sized to the vehicle)",
    )
    controller: str | None = Field(
        None, description="flown on both engines (default: swing_pid, or pid with no payload); or what flew the logs"
    )
    gains: GainsName = None
    logs: Annotated[tuple[Location, ...], LISTED] = Field(
        (), description="check vehicle= against these flight logs instead: files, or folders of them"
    )
    seed: Seed = 0
    flight: Location | None = Field(
        None, description=f"replay this measured flight instead: a CSV file of {', '.join(COLUMNS)}, in s and m, z up"
    )
    out: Location | None = Field(None, description="a figure: NAME.png, .pdf or .svg, or a folder for validation.png")
    overwrite: Overwrite = False


class Options(LogFormat, _Job):
    """The keys of `mjquad validate`. The order of the bases puts the job's keys first in the help."""


def main(options: Options) -> Outcome:
    """Runs the checks, or compares the simulator with measured flights. It fails unless every check passes."""
    path = options.out
    if path and path.suffix.lower() not in _FORMATS:
        if path.suffix[1:].isalpha() and not path.is_dir():
            raise InputError(f"out = {str(path)!r}: name a folder, or a file that ends in {', '.join(_FORMATS)}")
        path = path / "validation.png"
    if path:
        files.check_free(path, overwrite=options.overwrite)
    if options.logs and options.flight:
        raise InputError("give logs= or flight=, not both")
    for key in sorted(() if options.logs else options.model_fields_set & {"gains", *LogFormat.model_fields})[:1]:
        raise InputError(f"{key}= needs logs=")
    if options.logs:
        from mjquad.cli.validate_logs import against_logs

        document, checks, shown = against_logs(options, path)
        shown.append(_table(checks))
    else:
        given = load_task(options.task, options.overrides) if options.task else default_task(options.overrides)
        task, changes, remarks = fixed(given)
        document, checks, shown = _replay(options, task, path) if options.flight else _compare(options, task, path)
        shown[1:1] = [*remarks, _table(checks)]
        document |= changes
    counts = collections.Counter(check.result for check in checks)
    result = next(name for name in ("failed", "inconclusive", "passed") if counts[name])
    shown.append(_VERDICTS[result].format(count=counts[result], total=len(checks)))
    if path:
        shown.append(f"Wrote {path}")
    results = {"checks": [check.document() for check in checks], "files": [str(path)] if path else []}
    return Outcome({"passed": result == "passed", "result": result} | document | results, shown, result != "passed")


def _table(checks: list[Check]) -> Table:
    rows: list[tuple[str, ...]] = []
    for group, members in itertools.groupby(checks, lambda check: check.group):
        rows.append((group,))
        for c in members:
            result = "ok" if c.passed else c.result.upper()
            rows.append((f"  {c.name}", f"{c.error:.2g}", f"{c.bound:.2g}", c.unit, result, c.note))
    return table(["check", "error", "bound", "unit", "result", ""], rows, right=[1, 2])


_Report = tuple[dict[str, Any], list[Check], list[Any]]


def _compare(options: Options, task: Task, path: Path | None) -> _Report:
    checks, payload = validate(task, options.controller, options.seed), task.payload
    load = f"{payload.mass:g} kg on {payload.cable_length:g} m" if payload else "no payload"
    title = (
        f"MuJoCo against Kane's equations: {task.vehicle.name} with {load}, {task.integrator} at {task.timestep:g} s"
    )
    if path:
        from mjquad.benchmark.validation.figure import checks_figure
        from mjquad.reporting.plotting import save_figure

        save_figure(checks_figure(checks, title), path)
    about = {"vehicle": task.vehicle.name, "payload": payload and payload.model_dump(), "hook": task.vehicle.hook}
    return about | {"integrator": task.integrator, "timestep": task.timestep, "seed": options.seed}, checks, [title]


def _replay(options: Options, task: Task, path: Path | None) -> _Report:
    assert options.flight is not None
    given = "payload.cable_length" in options.overrides or "cable_length" in options.overrides.get("payload", ())
    flight = replay(options.flight, task.payload.cable_length if given and task.payload else None)
    length, scored = flight.cable_length, float(flight.scored.mean())
    title = f"MuJoCo's cable against {options.flight.name}: {length:.3f} m long, predicted {WINDOW:g} s at a time"
    note = f"{scored:.0%} of the rows scored; unfitted {flight.unfitted_rmse:.3g}, hanging {flight.hanging_rmse:.3g}"
    shown = [title] + [
        f"Marker lost, or cable not taut, from {start:.2f} to {end:.2f} s. That is not scored."
        for start, end in flight.lost[:_SPANS_SHOWN]
    ]
    if len(flight.lost) > _SPANS_SHOWN:
        shown.append(f"And {len(flight.lost) - _SPANS_SHOWN} more times; json=true lists them all.")
    fitted = None
    if flight.constants:
        drag, *hook = flight.constants
        fitted = {"drag": drag, "hook": hook, "cable_length": flight.hook_length}
        place = ", ".join(f"{1000 * value:.1f}" for value in hook)
        shown.append(
            f"Fitted: the load's drag is {drag:.3f} 1/s, and the cable hangs {flight.hook_length:.3f} m from a hook at"
            f" ({place}) mm from the vehicle's marker. Each window is predicted with constants from the others."
        )
    else:
        shown.append("The flight is too short to fit the load's drag and the hook's offset, so both are zero.")
    if path:
        from mjquad.benchmark.validation.figure import replay_figure
        from mjquad.reporting.plotting import save_figure

        save_figure(replay_figure(flight, title), path)
    document = {
        "flight": str(options.flight),
        "payload_rmse": flight.payload_rmse,
        "unfitted_rmse": flight.unfitted_rmse,
        "fitted": fitted,
        "hanging_rmse": flight.hanging_rmse,
        "cable_length": length,
        "scored": scored,
        "lost_marker": [{"start": start, "end": end} for start, end in flight.lost],
    }
    return document, [Check("measured flight", "payload_rmse", flight.payload_rmse, TAUT * length, "m", note)], shown
