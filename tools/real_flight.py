"""Makes the evidence of docs/real-flight.md again, from public flight logs.

python tools/real_flight.py                          downloads 24 logs into results/real-flight, and prints the tables
python tools/real_flight.py nanobench=DIR sd=DIR     takes them from folders that hold them
python tools/real_flight.py publish=true             also rewrites the page's tables and its picture
"""

import importlib
import sys
import urllib.request
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mjquad import files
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
_MODELS = {"simulated": "identified", "crazyflie_published": "`crazyflie_published`", "lag": "a plain lag"}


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


def flown_rows(title: str, vehicle: Path, logs: Sequence[Path], out: Path) -> Iterator[list[Any]]:
    """For each controller, how well each model predicts the logs that it flew."""
    for name in ("pid", "mellinger"):
        own = [path for path in logs if FLIGHTS[path.stem] == (name == "mellinger")]
        keys = {"controller": f"crazyflie_{name}", "overrides": {"vehicle": vehicle}, "out": out / f"{name}.png"}
        for model, errors in command("validate", own, **keys)["summary"].items():
            off, worse, apart = (np.inf if value is None else value for value in errors.values())
            cells = f"{100 * off:.1f} %", f"{100 * worse:.1f} %", f"{apart:.3f} m"
            first = [title, f"`crazyflie_{name}`", str(len(own))] if model == "simulated" else [""] * 3
            yield [*first, _MODELS[model], *(Number("crashes" if "inf" in cell else cell) for cell in cells)]


def main(chosen: Options) -> None:
    """Identifies both vehicles, and flies each half of NanoBench on the vehicle that the other half gave."""
    out, rough = chosen.out, ROUGH / "nanobench.toml"
    flights = [fetch(chosen.nanobench, f"{name}.csv", out / "logs") for name in FLIGHTS]
    cards = [fetch(chosen.sd, f"log{number}", out / "logs") for number in (10, 15, 16)]
    fits = {
        "SD card, 3 logs": command("identify", cards, vehicle=str(ROUGH / "crazyflie.toml"), out=out / "crazyflie"),
        "NanoBench, 21 flights": command("identify", flights, vehicle=str(rough), out=out / "nanobench"),
    }
    rows: list[list[Any]] = []
    for half, title in enumerate(("1st, 3rd, …", "2nd, 4th, …")):
        command("identify", flights[half::2], vehicle=str(rough), out=(folder := out / f"half{half + 1}"))
        rows += flown_rows(title, folder / "vehicle.toml", flights[1 - half :: 2], folder)
    scores: Any = [[name, *(Number(r_squared(value)) for value in it["fit"].values())] for name, it in fits.items()]
    headings = [
        "Identified from",
        "Flown by",
        "Flights",
        "Model",
        "Tracking RMSE off by, median",
        "Nine in ten",
        "Path",
    ]
    tables = {
        "fit": markdown(Table("", ["Logs", "Thrust", "Roll", "Pitch", "Yaw"], scores)).replace("\\`", "`"),
        "flights": markdown(Table("", headings, rows)).replace("\\`", "`"),
    }
    print(*tables.values(), f"The vehicles, reports and pictures are in {out}.", sep="\n")
    if chosen.publish:
        files.replace_marked(ROOT / "docs" / "real-flight.md", tables)
        (ROOT / "docs" / "images" / "real-flight.png").write_bytes((out / "half1" / "pid.png").read_bytes())


if __name__ == "__main__":
    sys.exit(run_tool(main, Options, __doc__))
