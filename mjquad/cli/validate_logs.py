"""`mjquad validate logs=`"""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mjquad.benchmark.validation.check import Check
from mjquad.benchmark.validation.real_flight_figure import reflight_figure
from mjquad.benchmark.validation.real_flights import LAG, SIMULATED, Reflight, pilot_of, refly, summarise
from mjquad.cli.output import table
from mjquad.errors import InputError
from mjquad.learning.identification.motor_order import survey
from mjquad.learning.identification.scoring import score_flights
from mjquad.learning.identification.stretches import usable_flights
from mjquad.logs.flight_logs import read_logs
from mjquad.reporting.formats import counted, plain
from mjquad.reporting.identification import fit_table, reading_notes, score_figure
from mjquad.reporting.plotting import save_figure
from mjquad.tasks.catalogue import load_task

if TYPE_CHECKING:
    from mjquad.cli.validate import Options

_THRUST_BOUND = 0.1


def against_logs(options: "Options", path: Path | None) -> tuple[dict[str, Any], list[Check], list[Any]]:
    """Scores a vehicle on flight logs and, with a controller, flies their setpoints.

    It fails if the vehicle has the wrong thrust, or predicts no better than a model that needs no vehicle.
    """
    own = {key: value for key, value in options.overrides.items() if key.partition(".")[0] == "vehicle"}
    others = {key: value for key, value in options.overrides.items() if key not in own}
    if "vehicle" not in own:
        raise InputError("logs= needs the vehicle to check, as in vehicle=mine/vehicle.toml; mjquad identify makes one")
    for key in [*["task"] * bool(options.task), *(() if options.controller else others)][:1]:
        raise InputError(f"{key}= has no effect with logs=" + ", unless controller= flies them" * (key != "task"))
    vehicle = load_task("hover", own).vehicle
    pilot = pilot_of(options.controller, options.gains, vehicle, others) if options.controller else None
    logs, set_aside = read_logs(options.logs, options)
    usable = usable_flights(logs, vehicle, set_aside)
    score = score_flights(vehicle, usable, survey(vehicle, usable.stretches), held_out=False)

    fit, set_aside = fit_table(score), dict(usable.set_aside)
    checks = [Check("logs", "mean thrust", abs(score.thrust_ratio - 1.0), _THRUST_BOUND)]
    checks += [Check("logs", f"1 - {name}", 1.0 - it, 1.0) for name, it in score.fit.items() if it is not None]
    shown: list[Any] = [
        f"{vehicle.name} against {usable.duration:.0f} s of free flight in {counted(len(usable.logs), 'log')}"
    ]
    shown += [*reading_notes(usable), *score.notes, f"Its {fit.title}:", table(fit.headings, fit.rows, range(4))]
    document = {"vehicle": vehicle.name, "fit": score.fit, "thrust_ratio": score.thrust_ratio, "notes": score.notes}
    if pilot:
        flights, unflown = refly(usable, vehicle, score, pilot)
        set_aside |= unflown
        summary = {model: summarise([flight.errors(model) for flight in flights]) for model in flights[0].paths}
        ours, lagged = (summary[model]["path_rmse_median"] for model in (SIMULATED, LAG))
        note = "the median path error; the bound is that of a plain lag"
        checks.append(Check("logs", "path", ours, lagged, "m", note))
        flown = "{} at {control_rate} Hz, with estimator={estimator}".format(options.controller, **pilot.overrides)
        shown += [f"Their setpoints, flown by {flown}. Errors are RMS, in m:", *_tables(flights, summary, vehicle.name)]
        document |= {
            "controller": options.controller,
            "gains": {name: plain(value) for name, value in pilot.controller.gains.items()},
            "flights": list(map(_document, flights)),
            "summary": _finite(summary),
        }
    if path:
        save_figure(reflight_figure(flights, f"Flown by {flown}.") if pilot else score_figure(score), path)
    shown[1:1] = [f"Set aside {path}: {cause}" for path, cause in set_aside.items()]
    return document | {"set_aside": {str(path): cause for path, cause in set_aside.items()}}, checks, shown


def _finite(values: Mapping[str, Any]) -> dict[str, Any]:
    """With None for what a crash leaves undefined."""
    return {
        key: _finite(it) if isinstance(it, dict) else it if math.isfinite(it) else None for key, it in values.items()
    }


def _document(flight: Reflight) -> dict[str, Any]:
    rivals = {model: flight.errors(model) for model in flight.paths if model != SIMULATED}
    return {"log": str(flight.log), "measured_rmse": flight.measured_rmse} | _finite(flight.errors(SIMULATED) | rivals)


def _shown(value: float, form: str) -> str:
    return format(value, form).replace("%", " %") if math.isfinite(value) else "crashed"


def _tables(flights: Sequence[Reflight], summary: Mapping[str, Mapping[str, float]], name: str) -> list[Any]:
    rows = [
        (
            flight.log.name,
            f"{flight.measured_rmse:.3f}",
            *map(_shown, flight.errors(SIMULATED).values(), (".3f", "+.1%", ".3f")),
        )
        for flight in flights
    ]
    labels = {SIMULATED: name, LAG: "a plain lag, fitted to these flights"}
    models = [
        (labels.get(model, model), *map(_shown, it.values(), (".1%", ".1%", ".3f"))) for model, it in summary.items()
    ]
    return [
        table(["log", "tracking, measured", "simulated", "off by", "between the paths"], rows, range(1, 5)),
        table(["model", "tracking off by, median", "nine in ten", "between the paths, median"], models, range(1, 4)),
    ]
