"""Reads users' flight logs, and sets aside those that repeat another or cannot be trusted."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, Field, model_validator

from mjquad.compiled.records import Floats
from mjquad.errors import InputError
from mjquad.model.spec import FOUR, TWO, NonNegative, Number, Positive, Spec
from mjquad.model.vehicle import GRAVITY
from mjquad.tables import Table, read_table

Mask = NDArray[np.bool_]
Column = Annotated[str, AfterValidator(lambda name: "_".join(name.lower().replace("-", " ").split()))]
SUFFIXES = (".csv", ".tsv")
_LEAST_ROWS, _LONGEST_PERIOD, _HIGHEST = 100, 0.1, 200.0
_ROUNDING, _SLIP = 2.5e-4, 2e-3  # g


class LogFormat(Spec):
    """What the columns are called and what they mean. The defaults are NanoBench's."""

    time: Column = Field("t", description="the column of time, in s")
    height: Column = Field("pz", description="the column of height, in m upward, from any datum")
    accelerometer: Column = Field("imu_acc_z", description="the column of specific force along the thrust, any unit")
    motors: Annotated[tuple[Column, ...], FOUR] = Field(
        tuple(f"motor_motor_m{number}" for number in range(1, 5)), description="the four columns of motor commands"
    )
    climb: Column | None = Field("vz", description="the column of upward speed, in m/s; without it, from the height")
    voltage: Column | None = Field("pwr_pm_vbat", description="the column of battery voltage, if thrust depends on it")
    tilt: Annotated[tuple[Column, ...], TWO] | None = Field(
        ("qx", "qy"), description="the columns of the attitude quaternion's x and y; without them, level"
    )
    command_range: Annotated[tuple[Number, ...], TWO] = Field(
        (0, 65535), description="the command for no thrust, and the largest valid one"
    )
    exponent: Annotated[Positive, Field(le=4)] = Field(
        1.75, description="thrust grows as command × voltage to this power: 2 for rotor speeds, 1 for thrusts"
    )
    lag: Annotated[NonNegative, Field(le=1)] = Field(
        0.057, description="of thrust behind the command, in s (for another vehicle=, its own): 0 for rotor speeds"
    )
    floor: Number | None = Field(None, description="the height logged at rest (default: found in each flight)")

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.command_range[0] >= self.command_range[1]:
            raise ValueError(f"command_range = {list(self.command_range)} should rise")
        if len({self.time, self.height, self.accelerometer, *self.motors}) < 7:
            raise ValueError("time, height, accelerometer and the four motors should name seven different columns")
        return self


@dataclasses.dataclass(frozen=True)
class Log:
    """One flight, without the rows that have an empty cell."""

    path: Path
    time: Floats
    height: Floats
    climb: Floats
    upright: Floats  # the cosine of the tilt
    specific_force: Floats  # in g
    drive: Floats  # (rows, 4): command × voltage, in any unit
    trusted: Mask  # false where telemetry was filled in
    empty_rows: int
    absent: tuple[str, ...]  # the optional columns that it lacks

    @property
    def period(self) -> float:
        """The median time between rows, s."""
        return float(np.median(np.diff(self.time)))


def find_logs(places: Sequence[Path]) -> list[Path]:
    """The files named, and the CSV files in and under the folders named."""
    paths = []
    for place in places:
        if not place.exists():
            raise InputError(f"{place}: no such file or folder")
        inside = sorted(path for path in place.rglob("[!.]*") if path.suffix.lower() in SUFFIXES and path.is_file())
        if place.is_dir() and not inside:
            raise InputError(f"{place} holds no .csv file")
        paths += inside or [place]
    return list(dict.fromkeys(paths))


def read_log(path: Path, form: LogFormat) -> Log:
    """Reads one flight. Raises InputError, with the cause, if the log is unreadable or corrupt."""
    required, optional = [form.time, form.height, form.accelerometer, *form.motors], list[str]()
    for key, names in {"climb": [form.climb], "voltage": [form.voltage], "tilt": form.tilt or []}.items():
        (required if key in form.model_fields_set else optional).extend(filter(None, names))  # named, it must be there
    table = read_table(path, required, optional, gaps=required + optional)
    empty_rows = _drop_empty_rows(table)
    _check_ranges(table, form)
    time, height = table[form.time] - table[form.time][0], table[form.height]
    voltage = table.get(form.voltage or "", 1.0)
    drive = np.column_stack([(table[name] - form.command_range[0]) * voltage for name in form.motors])
    powered = drive.min(axis=1) > 0.0
    one_g = np.median(table[form.accelerometer][powered]) if powered.sum() >= _LEAST_ROWS else 0.0
    if not one_g:
        raise InputError(f"{path}: it never flies; the motors are off or the accelerometer reads zero")
    force, climb = table[form.accelerometer] / one_g, table.get(form.climb or "", np.gradient(height, time))
    upright = 1.0 - 2.0 * sum((table[name] ** 2 for name in form.tilt or () if name in table), np.zeros(len(time)))
    filled = _filled_in(time, force, climb, upright, powered)
    if (share := filled[powered].mean()) > 0.1:
        raise InputError(f"{path}: {form.accelerometer} is frozen or interpolated for {share:.0%} of the flight")
    absent = tuple(name for name in optional if name not in table)
    return Log(path, time, height, climb, upright, force, drive, ~filled, empty_rows, absent)


def _drop_empty_rows(table: Table) -> int:
    """Drops the rows that have an empty cell, and counts them."""
    empty = {name: np.isnan(column) for name, column in table.items()}
    whole, rows = ~np.logical_or.reduce(list(empty.values())), len(table.lines)
    if whole.sum() < max(_LEAST_ROWS, rows / 2):
        worst = max(empty, key=lambda name: empty[name].sum())
        cause = f"{worst} is empty in {empty[worst].sum()}" if rows >= _LEAST_ROWS else "it is too short"
        raise InputError(f"{table.path}: only {whole.sum()} of {rows} rows can be used; {cause}")
    table.update({name: column[whole] for name, column in table.items()})
    table.lines = table.lines[whole]
    return rows - len(table.lines)


def _check_ranges(table: Table, form: LogFormat) -> None:
    table.check_increasing(form.time)
    if (period := np.median(np.diff(table[form.time]))) > _LONGEST_PERIOD:
        raise InputError(f"{table.path}: {form.time} rises by {period:g} a row; it should be in seconds, at over 10 Hz")
    if (span := np.ptp(table[form.height])) > _HIGHEST:
        raise InputError(f"{table.path}: {form.height} spans {span:g}; it should be in metres, within {_HIGHEST:g}")
    limits = dict.fromkeys(form.motors, (form.command_range[0], form.command_range[1], "command_range"))
    limits |= {name: (-1.001, 1.001, "a unit quaternion") for name in form.tilt or () if name in table}
    if form.voltage and form.voltage in table:
        limits[form.voltage] = (0.0, 2.0 * float(np.median(table[form.voltage])), "twice its median")
    for name, (least, most, why) in limits.items():
        for row in np.flatnonzero((table[name] < least) | (table[name] > most))[:1]:
            raise table.error(row, f"{name} = {table[name][row]:g} is outside {least:g} to {most:g} ({why})")


def _filled_in(time: Floats, force: Floats, climb: Floats, upright: Floats, powered: Mask) -> Mask:
    """Where the accelerometer runs straight, to within rounding, although the logged motion does not follow it.

    The second condition spares a simulation without noise.
    """
    bends = np.abs(np.diff(force, 2, prepend=np.nan, append=np.nan))
    straight = np.convolve(bends < _ROUNDING, np.ones(5), "same") == 5
    slip = (np.gradient(climb, time) / GRAVITY + 1.0 - force * upright)[straight & powered]
    disagrees = len(slip) and np.median(np.abs(slip - np.median(slip))) > _SLIP
    return straight if disagrees else np.zeros_like(straight)


class Repeats:
    """Detects duplicate flights, even if renamed, trimmed or shifted in time."""

    def __init__(self) -> None:
        self._seen: dict[int, Path] = {}

    def check(self, log: Log) -> None:
        """Raises InputError if over half of the log's powered rows were in earlier logs; otherwise records them."""
        rows = np.column_stack([log.height.round(3), log.drive])[log.drive.min(axis=1) > 0.0]
        hashes = {hash(tuple(row)) for row in rows.tolist()}
        earlier = [self._seen[key] for key in hashes if key in self._seen]
        if len(earlier) > len(hashes) / 2:
            raise InputError(f"{log.path}: it repeats {max(set(earlier), key=earlier.count).name}")
        self._seen |= dict.fromkeys(hashes, log.path)
