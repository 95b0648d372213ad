"""Reads a path from a file, in SI units with z up. Where the unit or the frame is in doubt, it refuses."""

import math
from typing import Annotated, Literal, NamedTuple

import numpy as np

from mjquad import files
from mjquad.compiled.records import Floats
from mjquad.errors import InputError
from mjquad.logs.columns import NED, POSITION, QUATERNION, Columns, read_columns
from mjquad.model.spec import LISTED, LOWER, MAX_DURATION, ORIGIN, Positive, Spec, Triple
from mjquad.tables import Table

_SCALES = {
    "time_unit": {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60.0},
    "length_unit": {"m": 1.0, "cm": 1e-2, "mm": 1e-3, "ft": 0.3048, "in": 0.0254},
    "angle_unit": {"rad": 1.0, "deg": math.pi / 180},
}
FLOOR_MARGIN = 0.1  # m; a height within this of the floor is on it, as the origin of motion capture is seldom exact
DENSE_STEP = 0.15  # s; rows no further apart are samples of a motion, and not waypoints
_HIGH = 20.0  # a height in no stated unit may be in centimetres from here up


class PathOptions(Spec):
    """The keys of `[reference]` that say how to read its `file`. A unit given here replaces the file's."""

    columns: Annotated[tuple[str, ...], LISTED] = ()
    time_unit: Annotated[Literal["s", "ms", "us", "ns", "min"], LOWER] | None = None
    length_unit: Annotated[Literal["m", "cm", "mm", "ft", "in"], LOWER] | None = None
    angle_unit: Annotated[Literal["rad", "deg"], LOWER] | None = None
    frame: Annotated[Literal["enu", "ned"], LOWER] | None = None  # z up, or z down with y to the right
    offset: Triple = ORIGIN  # added to every point, in metres with z up
    speed: Positive | None = None  # the top speed between waypoints that have no times, m/s


class Samples(NamedTuple):
    """Points of a path in the world frame, z up: times in s, points in m and yaws in rad."""

    times: Floats | None  # (n,), rising from 0
    points: Floats  # (n, 3)
    yaws: Floats | None  # (n,), unwrapped


class Pieces(NamedTuple):
    """A piecewise polynomial path in the world frame, z up, in s, m and rad."""

    durations: Floats  # (n,)
    coefficients: Floats  # (n, 3 or 4, degree + 1): x, y, z and any yaw, lowest power first
    points: Floats  # (9 n, 3), along the path


def read_path(path: files.Source, options: PathOptions) -> Samples | Pieces:
    """Timed samples, bare waypoints or polynomial pieces, whichever the file holds."""
    columns = read_columns(path, options.columns)
    if options.speed and {"t", "duration"} & set(columns.table):
        raise InputError(f"{path} has times of its own; reference.speed is for waypoints that have none")
    return _pieces(columns, options) if "duration" in columns.table else _samples(columns, options)


def find_steps(times: Floats, values: Floats) -> np.ndarray:
    """Whether each move between `values` (n, d) is a step: too sudden to fly, and with 0.2 s of rest on both sides."""
    periods, moves = np.diff(times), np.linalg.norm(np.diff(values, axis=0), axis=1)
    travel = np.r_[0.0, moves.cumsum()]
    around = np.interp(times[1:] + 0.2, times, travel) - np.interp(times[:-1] - 0.2, times, travel) - moves
    sudden = (periods <= DENSE_STEP) | (5.774 * moves / periods**2 > 50)  # m/s², at the peak of a quintic
    return sudden & (moves > 0.025) & (around < 1e-4)  # a smaller move may be a last decimal changing


def _scale(columns: Columns, name: str, options: PathOptions, key: str) -> float | None:
    """From a column's unit to SI, or None if nothing states it."""
    unit = getattr(options, key) or columns.units.get(name)
    if unit and unit not in _SCALES[key]:
        known = ", ".join(_SCALES[key])
        raise InputError(f"{columns.table.path}: {name} is in {unit!r:.40}; set reference.{key} to one of {known}")
    if not unit and (others := [each for each in columns.remarked if _SCALES[key].get(each, 1.0) != 1.0]):
        raise _doubt(columns.table, f"{name} has no unit, and a title or comment mentions {min(others)}", key)
    return _SCALES[key].get(unit or "")


def _doubt(table: Table, found: str, key: str) -> InputError:
    return InputError(
        f"{table.path}: {found}; say which unit it is in with reference.{key}= ({', '.join(_SCALES[key])})"
    )


def _samples(columns: Columns, options: PathOptions) -> Samples:
    table = columns.table
    axes = POSITION if set(POSITION) <= set(table) else NED
    scales = [_scale(columns, axis, options, "length_unit") for axis in axes]
    if None in scales and set(scales) - {None, 1.0}:
        raise _doubt(table, f"{axes[scales.index(None)]} has no unit, and another axis is not in metres", "length_unit")
    points = np.column_stack([table[axis] * (scale or 1.0) for axis, scale in zip(axes, scales, strict=True)])
    missing = np.isnan(points)
    for row, axis in np.argwhere(missing & ~missing.all(axis=1, keepdims=True))[:1]:
        raise table.error(row, f"{axes[axis]} is missing")
    rows = np.flatnonzero(~missing[:, 0])  # motion capture leaves a row empty when it loses the vehicle
    if "t" in table:
        table["t"] = _clock(table)
        rows = _one_row_a_time(table, rows, points)
    if len(rows) < 2:
        raise InputError(f"{table.path}: a reference needs from 2 rows up, and this has {len(rows)}")
    points = points[rows]
    height = np.abs(points[:, 2]).max() if None in scales else 0.0
    if height >= 100:
        raise _doubt(table, f"z reaches {height:g}, which may not be metres", "length_unit")
    times = _times(columns, options, rows, points, 2.0 if height >= _HIGH else 0.05) if "t" in table else None
    if times is not None:
        if None in scales and (speed := _usual_speed(times, points)) > (15 if height >= _HIGH else 60):
            raise _doubt(table, f"the path moves at {speed:.3g} a second, which may not be metres", "length_unit")
        _check_jumps(table, rows, times, points)
    sign = -1.0 if (options.frame or ("ned" if axes == NED else "enu")) == "ned" else 1.0
    points = points * (1.0, sign, sign) + options.offset
    _check_heights(table, points[:, 2], options)
    yaws = _yaws(columns, options, rows, times)
    return Samples(times, points, None if yaws is None else sign * yaws)


def _clock(table: Table) -> Floats:
    """Each row's time, with any nanoseconds. Rows logged at a steady rate on a coarser clock are timed by that rate."""
    t = table["t"] + 1e-9 * table.get("nanosec", 0.0)
    ticks = np.diff(t) != 0
    if len(t) <= 20 or ticks.sum() < 3 or ticks.mean() > 0.9:
        return t
    changes = np.any([np.diff(np.nan_to_num(table[name])) != 0 for name in table.keys() - {"t", "nanosec"}], axis=0)
    rarer, commoner = sorted([changes[ticks].mean(), changes[~ticks].mean()])  # unlike, if rows are written twice
    firsts = np.flatnonzero(ticks) + 1
    period = np.polyfit(firsts, t[firsts] - t[0], 1)[0]
    steady = rarer > commoner / 2 and np.ptp(t[firsts] - period * firsts) < 2 * period
    return t[0] + period * np.arange(len(t)) if steady else t


def _one_row_a_time(table: Table, rows: np.ndarray, points: Floats) -> np.ndarray:
    """Of rows with one time, the last. The others may lie no further from it than a late time stamp explains."""
    t = table["t"][rows]
    steps, moves = np.diff(t), np.linalg.norm(np.diff(points[rows], axis=0), axis=1)
    for row in np.flatnonzero(steps < 0)[:1]:
        cure = "times must rise; if the first column is not the time, name each with reference.columns="
        raise table.error(rows[row + 1], f"t = {t[row + 1]:.15g} is less than {t[row]:.15g} above; {cure}")
    # Two rows of travel in a log, and next to nothing between waypoints.
    allowed = max(0.01, 2 * np.percentile(moves, 90)) if len(rows) > 20 else 0.01
    spreads = np.linalg.norm(points[rows] - points[rows[np.searchsorted(t, t, side="right") - 1]], axis=1)
    for row in np.flatnonzero(spreads > allowed)[:1]:
        found = f"t = {t[row]:.15g} is given twice, at places {spreads[row]:.3g} m apart"
        raise table.error(rows[row + 1], f"{found}; give each row a time of its own")
    return rows[np.diff(t, append=math.inf) > 0]


def _check_jumps(table: Table, rows: np.ndarray, times: Floats, points: Floats) -> None:
    """Refuses a move that is no step, is far longer and faster than those around it, and takes over 100 m/s²."""
    from scipy.ndimage import median_filter

    periods, moves = np.diff(times), np.linalg.norm(np.diff(points, axis=0), axis=1)
    speeds, usual = moves / periods, np.zeros(len(moves))
    if (moving := moves > 0).any():  # a log may repeat a slower sensor's last position
        usual[moving] = median_filter(moves[moving], min(9, moving.sum()))
    fast = speeds - 3 * median_filter(speeds, min(9, len(speeds))) > 100 * periods
    for row in np.flatnonzero(fast & (moves > np.minimum(0.1 + 3 * usual, 0.5)) & ~find_steps(times, points))[:1]:
        cure = "if the vehicle was lost there, delete those rows or leave their positions empty"
        raise table.error(rows[row + 1], f"the path jumps {moves[row]:.3g} m at {speeds[row]:.3g} m/s; {cure}")


def _usual_speed(times: Floats, values: Floats) -> float:
    """The speed that nine moves in ten stay under. A step has none."""
    speeds = np.linalg.norm(np.diff(values, axis=0), axis=1) / np.diff(times)
    return float(np.percentile(speeds * ~find_steps(times, values), 90))


def _times(columns: Columns, options: PathOptions, rows: np.ndarray, points: Floats, crawl: float) -> Floats:
    """Seconds from the first row. A long path that is slower than `crawl` may be in milliseconds."""
    table, t = columns.table, columns.table["t"][rows]
    # The size of a Unix time, from the years 2001 to 2096, gives its unit.
    epoch = next((scale for scale in (1e-3, 1e-6, 1e-9) if 1e9 <= t[0] * scale < 4e9), 1.0)
    stated = _scale(columns if epoch == 1 else columns._replace(remarked=set()), "t", options, "time_unit")
    times = (t - t[0]) * (stated or epoch)
    duration, crawls = times[-1], _usual_speed(times, points) < crawl and np.median(np.diff(times)) >= 0.5
    if not stated and (duration > MAX_DURATION or (duration >= 100 and crawls)):
        raise _doubt(table, f"t spans {t[-1] - t[0]:g} in {len(t):,} rows, which may not be seconds", "time_unit")
    if duration > MAX_DURATION:
        raise InputError(f"{table.path}: the path lasts {duration:g} s, over the limit of {MAX_DURATION:g}")
    return times


def _check_heights(table: Table, heights: Floats, options: PathOptions) -> None:
    lowest, highest = heights.min(), heights.max()
    if lowest < -2 * FLOOR_MARGIN or highest < FLOOR_MARGIN:
        found = "goes below the floor" if lowest < -2 * FLOOR_MARGIN else "never leaves the floor"
        x, y, z = options.offset
        cure = f"raise it with reference.offset={x:g},{y:g},{math.ceil(z + 1 - lowest)}"
        if options.frame is None and lowest < -2 * FLOOR_MARGIN:
            cure = f"if z points down (NED), set reference.frame=ned; if not, {cure}"
        raise InputError(f"{table.path}: the path {found}, with z from {lowest:.3g} to {highest:.3g} m; {cure}")


def _yaws(columns: Columns, options: PathOptions, rows: np.ndarray, times: Floats | None) -> Floats | None:
    """Unwrapped where they were wrapped, and interpolated over the rows that have none."""
    table, stated = columns.table, None
    if "yaw" in table:
        stated = _scale(columns, "yaw", options, "angle_unit")
        yaws = table["yaw"][rows] * (stated or 1.0)
    elif set(QUATERNION) <= set(table):
        yaws = _headings(table, rows)
    else:
        return None
    known, clock = ~np.isnan(yaws), np.arange(len(rows), dtype=float) if times is None else times
    if not known.any():
        return None
    if not stated and (largest := np.abs(yaws[known]).max()) > 6.3:  # radians only if it winds up slowly from one turn
        rate = np.abs(np.diff(yaws[known])) / np.diff(clock[known]).clip(max=1.0)
        if largest >= 30 or abs(yaws[known][0]) > 6.3 or rate.max() > math.pi:
            raise _doubt(table, f"yaw reaches {largest:g}, which may not be radians", "angle_unit")
    return np.interp(clock, clock[known], _unwrapped(clock[known], yaws[known]))


def _unwrapped(clock: Floats, yaws: Floats) -> Floats:
    """Goes the short way between close rows, and all through angles within ±π or a log within one turn."""
    periods, turns, half = np.diff(clock), np.diff(yaws), math.pi + 0.01  # π, however it was rounded
    logged = len(yaws) > 20 and np.median(periods) <= 1.1 and np.ptp(yaws) < 2 * half
    wraps = (np.abs(turns) > half) & ((periods <= DENSE_STEP) | logged | (np.abs(yaws).max() < half))
    return yaws - math.tau * np.r_[0.0, (wraps * np.round(turns / math.tau)).cumsum()]


def _headings(table: Table, rows: np.ndarray) -> Floats:
    """The yaw of each row's quaternion, or NaN where the body is tilted too far to have one."""
    from scipy.spatial.transform import Rotation

    quaternions = np.column_stack([table[name][rows] for name in QUATERNION])
    sizes = np.linalg.norm(quaternions, axis=1)
    known, headings = sizes > 0, np.full(len(rows), np.nan)  # planners leave zeros where they have no attitude
    for row in np.flatnonzero(known & (np.abs(sizes - 1) > 0.05))[:1]:
        cure = "if these columns hold something else, name each with reference.columns="
        raise table.error(rows[row], f"the quaternion has length {sizes[row]:.3g}, not 1; {cure}")
    if known.any():
        turns = Rotation.from_quat(quaternions[known]).as_matrix()
        if np.percentile(turns[:, 2, 2], 75) < 0.2:  # a sensor on its side, as in EuRoC: take the first row as level
            turns = turns @ turns[0].T
        headings[known] = np.where(turns[:, 2, 2] > 0.2, np.arctan2(turns[:, 1, 0], turns[:, 0, 0]), np.nan)
    return headings


def _pieces(columns: Columns, options: PathOptions) -> Pieces:
    table = columns.table
    axes = (*POSITION, "yaw") if "yaw^0" in table else POSITION
    powers = np.arange(1 + max(int(name.partition("^")[2][:2] or 0) for name in table))
    absent = np.zeros(len(table.lines))
    coefficients = np.array([[table.get(f"{axis}^{n}", absent) for n in powers] for axis in axes]).transpose(2, 0, 1)
    second = _scale(columns, "duration", options, "time_unit") or 1.0
    metre = _scale(columns, "x^0", options, "length_unit") or 1.0
    radian = _scale(columns, "yaw^0", options, "angle_unit") or 1.0
    sign = -1.0 if options.frame == "ned" else 1.0
    coefficients *= np.c_[[metre, sign * metre, sign * metre, sign * radian][: len(axes)]] / second**powers
    coefficients[:, :3, 0] += options.offset
    durations = table["duration"] * second
    for row in np.flatnonzero((durations <= 0) | (durations.cumsum() > MAX_DURATION))[:1]:
        cure = f"each should be over 0, and all {MAX_DURATION:g} s at most; see reference.time_unit"
        raise table.error(row, f"duration = {durations[row]:g} s; {cure}")
    values = coefficients @ np.outer(durations, np.linspace(0, 1, 9))[:, None] ** powers[:, None]  # (n, axes, 9)
    jumps = values[1:, :, 0] - values[:-1, :, -1]
    for row in np.flatnonzero((gaps := np.linalg.norm(jumps[:, :3], axis=1)) > 0.25)[:1]:
        cure = "coefficients go from the lowest power up, in the time since the piece began"
        raise table.error(row + 1, f"this piece begins {gaps[row]:.3g} m from the end of the last; {cure}")
    coefficients[1:, 3:, 0] -= math.tau * np.round(jumps[:, 3:] / math.tau).cumsum(axis=0)  # unwraps the yaw
    _check_heights(table, values[:, 2], options)
    return Pieces(durations, coefficients, values[:, :3].swapaxes(1, 2).reshape(-1, 3))
