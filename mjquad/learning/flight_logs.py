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
from mjquad.tables import read_table

Mask = NDArray[np.bool_]
Column = Annotated[str, AfterValidator(lambda name: "_".join(name.lower().replace("-", " ").split()))]
SUFFIXES = (".csv", ".tsv")
_LEAST_ROWS, _LONGEST_PERIOD, _HIGHEST = 100, 0.1, 200.0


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
        0.057, description="of thrust behind the command, in s: 0 for measured rotor speeds"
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
    """Raises InputError, with the cause, for a log that cannot be read or is corrupt."""
    extras = {"climb": [form.climb], "voltage": [form.voltage], "tilt": form.tilt or []}
    required, optional = [form.time, form.height, form.accelerometer, *form.motors], []
    for key, names in extras.items():  # a column that the user named must be there
        (required if key in form.model_fields_set else optional).extend(filter(None, names))
    table = read_table(path, required, optional, gaps=required + optional)
    whole = np.isfinite(list(table.values())).all(axis=0)
    if whole.sum() < max(_LEAST_ROWS, len(whole) / 2):
        emptiest = max(table, key=lambda name: np.isnan(table[name]).sum())
        cause = f"{emptiest} is empty in {np.isnan(table[emptiest]).sum()}" if not whole.all() else "it is too short"
        raise InputError(f"{path}: only {whole.sum()} of {len(whole)} rows can be used; {cause}")
    table.update({name: column[whole] for name, column in table.items()})
    table.lines = table.lines[whole]
    table.check_increasing(form.time)

    low, high = form.command_range
    limits = {name: (low, high, "command_range") for name in form.motors}
    limits |= {name: (-1.001, 1.001, "a unit quaternion") for name in form.tilt or () if name in table}
    if form.voltage in table:
        limits[form.voltage] = (0.0, 2.0 * np.median(table[form.voltage]), "twice its median")
    for name, (least, most, why) in limits.items():
        for row in np.flatnonzero((table[name] < least) | (table[name] > most))[:1]:
            raise table.error(row, f"{name} = {table[name][row]:g} is outside {least:g} to {most:g} ({why})")

    time, height = table[form.time] - table[form.time][0], table[form.height]
    if (period := np.median(np.diff(time))) > _LONGEST_PERIOD:
        raise InputError(f"{path}: {form.time} rises by {period:g} a row; it should be in seconds, at 10 Hz or more")
    if np.ptp(height) > _HIGHEST:
        raise InputError(f"{path}: {form.height} spans {np.ptp(height):g}; it should be in metres, within {_HIGHEST:g}")
    drive = np.column_stack([table[name] - low for name in form.motors]) * table.get(form.voltage or "", np.ones(1))[:, None]
    powered = drive.min(axis=1) > 0.0
    if powered.sum() < _LEAST_ROWS or not (one_g := np.median(table[form.accelerometer][powered])):
        raise InputError(f"{path}: it never flies; the motors are off or the accelerometer reads zero")
    climb = table[form.climb] if form.climb in table else np.gradient(height, time)
    upright = 1.0 - 2.0 * sum((table[name] ** 2 for name in form.tilt or () if name in table), np.zeros(len(time)))
    force = table[form.accelerometer] / one_g
    filled = _filled_in(time, force, climb, upright, powered)
    if (share := filled[powered].mean()) > 0.1:
        raise InputError(f"{path}: {form.accelerometer} is frozen or interpolated for {share:.0%} of the flight")
    absent = tuple(name for name in optional if name not in table)
    return Log(path, time, height, climb, upright, force, drive, ~filled, int((~whole).sum()), absent)


def _filled_in(time: Floats, force: Floats, climb: Floats, upright: Floats, powered: Mask) -> Mask:
    """Where the accelerometer runs straight, to within rounding, although the logged motion does not follow it.

    The second condition spares a simulation without noise.
    """
    span = 5
    bends = np.abs(np.diff(force, 2, prepend=np.nan, append=np.nan))
    straight = np.convolve(bends < 2.5e-4, np.ones(span), "same") == span
    gained = np.cumsum(GRAVITY * force * upright * np.gradient(time)) - GRAVITY * time
    slip = climb - gained
    jitter = np.abs(np.roll(slip, span) - 2.0 * slip + np.roll(slip, -span))[straight & powered]
    return straight if len(jitter) and jitter.mean() > 1.5e-3 else np.zeros_like(straight)


class Repeats:
    """Knows a flight that it has seen before, even renamed, trimmed or with its clock shifted."""

    def __init__(self) -> None:
        self._seen: dict[int, Path] = {}

    def check(self, log: Log) -> None:
        rows = np.column_stack([log.height.round(3), log.drive])[log.drive.min(axis=1) > 0.0]
        marks = {hash(tuple(row)) for row in rows.tolist()}
        earlier = [self._seen[mark] for mark in marks if mark in self._seen]
        if len(earlier) > len(marks) / 2:
            raise InputError(f"{log.path}: it repeats {max(set(earlier), key=earlier.count).name}")
        self._seen |= dict.fromkeys(marks, log.path)
