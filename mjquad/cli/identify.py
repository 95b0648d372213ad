"""`mjquad identify`"""

import shlex
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from mjquad import files
from mjquad.cli.options import Location, Overwrite
from mjquad.cli.output import Outcome, table
from mjquad.errors import InputError
from mjquad.logs.flight_logs import LogFormat, read_logs
from mjquad.model.spec import LISTED, Spec

EXAMPLE = "mjquad identify logs=flights/ vehicle=rough.toml motors=m1,m2,m3,m4 command_range=1000,2000 out=mine"


class _Job(Spec):
    logs: Annotated[tuple[Location, ...], LISTED] = Field(
        description="CSV files, Crazyflie SD-card logs or PX4 ULogs, one a flight, or folders of them"
    )
    vehicle: str = Field(description="a TOML file with at least the mass and rotors.arm, or a vehicle's name")
    out: Location = Field(Path("results/identified"), description="a folder for vehicle.toml, report.md and fit.png")
    overwrite: Overwrite = False


class Options(LogFormat, _Job):
    """The keys of `mjquad identify`. The order of the bases puts the job's keys first in the help."""


def main(options: Options) -> Outcome:
    """Fits a vehicle to the logs, and writes its file, a report and a figure."""
    from mjquad.learning.identification.identify import identify
    from mjquad.learning.identification.rough_vehicle import load_rough
    from mjquad.reporting import identification as reporting
    from mjquad.reporting.plotting import save_figure

    if options.out.suffix.lower() in (".toml", ".md", ".png", ".json"):
        raise InputError(f"out = {str(options.out)!r}: name a folder, for vehicle.toml, report.md and a figure")
    vehicle, report, picture = written = [
        options.out / name for name in ("vehicle.toml", "report.md", reporting.FIGURE)
    ]
    files.check_free(*written, overwrite=options.overwrite)
    rough = load_rough(options.vehicle)  # so that a bad file is refused before the logs are read
    logs, set_aside = read_logs(options.logs, options)
    if logs and logs[0].commands.shape[1] != rough.vehicle.rotors.count:
        rough = load_rough(options.vehicle, logs[0].commands.shape[1])
    result = identify(rough, logs, set_aside)
    files.write_text(vehicle, reporting.vehicle_text(result))
    files.write_text(report, reporting.report_text(result, _command(options)))
    save_figure(reporting.score_figure(result.score), picture)

    flights, constants, fit = result.flights, reporting.constants_table(result), reporting.fit_table(result.score)
    shown: list[Any] = [f"Set aside {path}: {cause}" for path, cause in flights.set_aside.items()]
    shown += reporting.reading_notes(flights)
    shown += [*result.notes, table(constants.headings, [row for row in constants.rows if row[-1] != "absent"], [1])]
    if wanted := reporting.manoeuvres(result):
        shown += ["What would find these, or find them better:", *(f"  {line}" for line in wanted), ""]
    shown += [f"{reporting.summary(result)} There, the {fit.title} is:", table(fit.headings, fit.rows, range(4))]
    shown.append(f"Wrote {vehicle}, {report} and {picture}. Fly it with vehicle={shlex.quote(str(vehicle))}")
    document = {
        "vehicle": result.fields,
        "fit": result.score.fit,
        "constants": {
            each.name: {key: it for key, it in each._asdict().items() if key != "name"} for each in result.findings
        },
        "motor_order": [index + 1 for index in result.order],
        "commands": {"linear_in": result.wiring.linear_in, "by_voltage": result.wiring.by_voltage},
        "clock_offsets": {str(path): offset for path, offset in flights.offsets.items()},
        "logs": [str(log.path) for log in flights.logs],
        "set_aside": {str(path): cause for path, cause in flights.set_aside.items()},
        "notes": result.notes,
        "files": [str(path) for path in written],
    }
    return Outcome(document, shown)


def _command(options: Options) -> str:
    """That makes the same vehicle again."""
    given = {key: value for key, value in options if key in options.model_fields_set - {"out", "overwrite"}}
    words = (f"{key}={','.join(map(str, it)) if isinstance(it, tuple) else it}" for key, it in given.items())
    return shlex.join(["mjquad", "identify", *words])
