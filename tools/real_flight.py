"""Makes the evidence of docs/real-flight.md again, from public flight logs.

python tools/real_flight.py                          downloads 24 logs into results/real-flight, and prints the tables
python tools/real_flight.py nanobench=DIR sd=DIR     takes them from folders that hold them
python tools/real_flight.py publish=true             also rewrites the page's table and its picture
"""

import importlib
import sys
import urllib.request
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from mjquad import files
from mjquad.benchmark.validation.real_flights import summarise
from mjquad.cli.options import Location, run_tool
from mjquad.errors import InputError
from mjquad.model.spec import Spec
from mjquad.reporting.formats import Number, Table, markdown
from mjquad.reporting.identification import r_squared

ROOT = Path(__file__).parents[1]
ROUGH, _GITHUB = ROOT / "tools" / "rough_vehicles", "https://raw.githubusercontent.com"
# NanoBench's flights with sound commands and telemetry, in order, and for each whether Mellinger's law flew it.
FLIGHTS = {
    **dict.fromkeys(("B10_lissajous_fast_rep1", "B10_lissajous_slow_rep1", "B2_circle_fast_rep1"), False),
    **dict.fromkeys(("B2_circle_fast_rep2", "B2_circle_medium_rep1", "B2_circle_slow_rep1"), False),
    **{"B3_figure8_fast_rep1": False, "B3_figure8_medium_rep1": False, "B3_figure8_medium_rep3": True},
    **{"B3_figure8_slow_rep1": False, "B3_figure8_slow_rep2": False, "B5_helix_fast_mell_rep1": True},
    **dict.fromkeys(("B5_helix_fast_rep1", "B5_helix_medium_rep2", "B6_linear_ramp_rep3"), False),
    **dict.fromkeys(("B7_oval_fast_rep2", "B7_oval_medium_rep2", "B7_oval_slow_rep2"), False),
    **dict.fromkeys(("B8_star_fast_rep2", "B8_star_medium_rep2", "B8_star_slow_rep2"), True),
}


class Options(Spec):
    """The script's keys. A source is a folder or a URL."""

    nanobench: str = f"{_GITHUB}/syediu/nanobench-iros2026/0ae7d68/datasets/dataset"
    sd: str = f"{_GITHUB}/arplaboratory/data-driven-system-identification/2d267dd/logs_crazyflie"
    out: Location = Path("results/real-flight")
    publish: bool = False


def fetch(source: str, name: str, folder: Path) -> Path:
    """A file of a source. One that is downloaded is kept in `folder`."""
    if "://" not in source:
        return Path(source).expanduser() / name
    if not (path := folder / name).exists():
        try:
            with files.atomic(path) as scratch:
                urllib.request.urlretrieve(f"{source}/{name}", scratch)
        except OSError as error:
            raise InputError(f"{source}/{name}: {error}; get the logs by hand, and name their folders") from None
    return path


def command(name: str, logs: Sequence[Path], **keys: Any) -> dict[str, Any]:
    """The JSON document of an mjquad command."""
    module = importlib.import_module(f"mjquad.cli.{name}")
    return module.main(module.Options.parse({"logs": logs, "overwrite": True, **keys})).document


def cross_validate(flights: Sequence[Path], out: Path) -> dict[str, list[list[dict[str, Any]]]]:
    """For each controller and each half, the errors of its flights on the vehicle that the other half gave."""
    found: dict[str, list[list[dict[str, Any]]]] = {"crazyflie_pid": [], "crazyflie_mellinger": []}
    for half in (0, 1):
        folder = out / f"half{half + 1}"
        command("identify", flights[half::2], vehicle=str(ROUGH / "nanobench.toml"), out=folder)
        for name, halves in found.items():
            own = [path for path in flights[1 - half :: 2] if FLIGHTS[path.stem] == name.endswith("mellinger")]
            keys = {"overrides": {"vehicle": folder / "vehicle.toml"}, "out": folder / f"{name}.png"}
            halves.append(command("validate", own, controller=name, **keys)["flights"])
    return found


def flown_rows(name: str, halves: Sequence[list[dict[str, Any]]]) -> Iterator[list[Any]]:
    """How well each model predicts the flights of one controller."""
    every = [*halves[0], *halves[1]]
    models = {
        "identified, from the other half": every,
        "of which the 2nd, 4th, … flights": halves[0],
        "of which the 1st, 3rd, … flights": halves[1],
        "`crazyflie_published`": [flight["crazyflie_published"] for flight in every],
        "a plain lag": [flight["lag"] for flight in every],
    }
    for model, errors in models.items():
        off, worse, apart = summarise(errors).values()
        cells = str(len(errors)), f"{100 * off:.1f} %", f"{100 * worse:.1f} %", f"{apart:.3f} m"
        yield [f"`{name}`" * (errors is every), model, *(Number("crashes" if "inf" in it else it) for it in cells)]


def main(chosen: Options) -> None:
    """Identifies both vehicles, and flies each half of NanoBench on the vehicle that the other half gave."""
    out, rough = chosen.out, ROUGH / "nanobench.toml"
    flights = [fetch(chosen.nanobench, f"{name}.csv", out / "logs") for name in FLIGHTS]
    cards = [fetch(chosen.sd, f"log{number}", out / "logs") for number in (10, 15, 16)]
    fits = {
        "SD card, 3 logs": command("identify", cards, vehicle=str(ROUGH / "crazyflie.toml"), out=out / "crazyflie"),
        "NanoBench, 21 flights": command("identify", flights, vehicle=str(rough), out=out / "nanobench"),
    }
    scores: Any = [[name, *(Number(r_squared(value)) for value in it["fit"].values())] for name, it in fits.items()]
    rows = [row for name, halves in cross_validate(flights, out).items() for row in flown_rows(name, halves)]
    headings = ["Flown by", "Model", "Flights", "Tracking RMSE off by, median", "Nine in ten", "Path, median"]
    flown = markdown(Table("", headings, rows)).replace("\\`", "`")
    print(markdown(Table("", ["R², held out", "Thrust", "Roll", "Pitch", "Yaw"], scores)), flown, sep="\n")
    print(f"The vehicles, reports and pictures are in {out}.")
    if chosen.publish:
        files.replace_marked(ROOT / "docs" / "real-flight.md", {"flights": flown})
        (ROOT / "docs" / "images" / "real-flight.png").write_bytes((out / "half1" / "crazyflie_pid.png").read_bytes())


if __name__ == "__main__":
    sys.exit(run_tool(main, Options, __doc__))
