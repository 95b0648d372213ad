"""Reads a flight log from a CSV file with named columns."""

from pathlib import Path

import numpy as np

from mjquad.compiled.records import Floats
from mjquad.errors import InputError
from mjquad.logs.log_format import NANOBENCH_YAW, SECONDS, LogFormat
from mjquad.logs.recording import LEAST_SAMPLES, MAX_BYTES, Channel, Recording
from mjquad.tables import Table, read_table

_SHORTEST_PERIOD, _LONGEST_PERIOD = 1.1e-4, 0.1  # s
_LEAST_COMMAND = 0.05  # of the range, below which nothing flies
_ROUNDING = 1e-6  # of the range


def read_csv_log(path: Path, form: LogFormat) -> Recording:
    """Each quantity, at the rows in which all of its cells are filled."""
    choices = form.choices()
    every = [name for choice in choices.values() for columns in choice.keys.values() for name in columns]
    needed = [name for choice in choices.values() if choice.required for name in list(choice.keys.values())[-1]]
    table = read_table(path, [form.time, *needed], every, gaps=[form.time, *every], limit=MAX_BYTES)
    recording = Recording(path, {}, form.frame, form.accelerometer_unit, form.gyro_unit)
    absent, empty = list[str](), np.zeros(len(table.lines), bool)
    for quantity, choice in choices.items():
        key = next((key for key, columns in choice.keys.items() if set(columns) <= set(table)), None)
        part = _filled_rows(table, form.time, choice.keys[key]) if key else None
        if key is None or part is None or (len(part.lines) < 2 and not choice.required):
            absent.append(quantity)
            continue
        columns = choice.keys[key]
        if len(part.lines) < (LEAST_SAMPLES if quantity in ("commands", "accelerometer") else 2):
            raise _too_few_rows(table, [form.time, *columns], len(part.lines))
        if len(part.lines) > len(table.lines) / 1.5:  # and so is not merely logged at a lower rate
            empty |= ~np.isin(table.lines, part.lines)
        part.check_increasing(form.time)
        time = (part[form.time] - np.nanmin(table[form.time])) * SECONDS[form.time_unit]
        recording.channels[quantity] = Channel(time, _values(part, key, columns, form), ", ".join(columns))
    for quantity in ("accelerometer", "commands"):
        _check_rate(path, recording.channels[quantity], form)
    if absent:
        recording.notes.append(f"has no columns for {', '.join(absent)}")
    if empty.any():
        recording.notes.append(f"filled in rows with an empty cell ({empty.sum()})")
    return recording


def _filled_rows(table: Table, time: str, columns: tuple[str, ...]) -> Table:
    names = (time, *columns)
    rows = ~np.logical_or.reduce([np.isnan(table[name]) for name in names])
    return Table(table.path, {name: table[name][rows] for name in names}, table.lines[rows])


def _too_few_rows(table: Table, names: list[str], usable: int) -> InputError:
    empty = {name: int(np.isnan(table[name]).sum()) for name in names}
    worst = max(empty, key=empty.__getitem__)
    cause = f"{worst} is empty in {empty[worst]}" if len(table.lines) >= LEAST_SAMPLES else "it is too short"
    return InputError(f"{table.path}: only {usable} of {len(table.lines)} rows can be used; {cause}")


def _values(table: Table, key: str, columns: tuple[str, ...], form: LogFormat) -> Floats:
    """(rows, components) of the columns that `key` names. A component that the log lacks is NaN."""
    values = np.column_stack([table[name] for name in columns])
    if key == "motors":
        return _commands(table, values, form)
    if key == "voltage":
        _check_within(table, columns, 0.0, 2.0 * float(np.median(values)), "twice its median")
    elif key in ("orientation", "tilt"):
        _check_within(table, columns, -1.001, 1.001, "a unit quaternion")
    elif key == "setpoint_yaw":
        unit = form.setpoint_yaw_unit or ("deg" if columns[0] == NANOBENCH_YAW else None)
        if unit is None:
            _check_within(table, columns, -6.3, 6.3, "one turn in radians; give setpoint_yaw_unit=deg or rad")
        return np.radians(values) if unit == "deg" else values
    elif len(columns) == 1:
        upward = key in ("height", "climb") and form.frame == "ned"  # these point up in either frame
        return np.column_stack([np.full((len(values), 2), np.nan), -values if upward else values])
    return values


def _commands(table: Table, values: Floats, form: LogFormat) -> Floats:
    least, most = form.command_range
    seen = f"command_range; the commands run from {values.min():g} to {values.max():g}"
    _check_within(table, form.motors, least, most, seen, _ROUNDING * (most - least))
    commands = np.clip((values - least) / (most - least), 0.0, 1.0)
    if form.absolute and 0.0 < commands.max() < _LEAST_COMMAND:
        raise InputError(
            f"{table.path}: the commands run from {values.min():g} to {values.max():g}, a sliver of {least:g} to"
            f" {most:g}; give command_range=, as in 0,1 or 1000,2000"
        )
    return commands


def _check_within(
    table: Table, columns: tuple[str, ...], least: float, most: float, why: str, slack: float = 0.0
) -> None:
    for name in columns:
        for row in np.flatnonzero((table[name] < least - slack) | (table[name] > most + slack))[:1]:
            raise table.error(row, f"{name} = {table[name][row]:g} is outside {least:g} to {most:g} ({why})")


def _check_rate(path: Path, channel: Channel, form: LogFormat) -> None:
    if _SHORTEST_PERIOD <= channel.period <= _LONGEST_PERIOD * (1 + _ROUNDING):
        return
    step = channel.period / SECONDS[form.time_unit]
    units = [unit for unit, size in SECONDS.items() if _SHORTEST_PERIOD <= step * size <= _LONGEST_PERIOD]
    raise InputError(
        f"{path}: {form.time} rises by {step:g} between samples of {channel.name}, which is {1 / channel.period:.3g} Hz"
        f" with time_unit={form.time_unit}; "
        + "".join(f"if it is in {unit}, give time_unit={unit}, or else " for unit in units)
        + "log at 10 Hz to 9 kHz"
    )
