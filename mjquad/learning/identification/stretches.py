"""Cuts logs into stretches of free flight, at about 100 Hz and on the IMU's clock."""

import dataclasses
import functools
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from mjquad.compiled.records import Floats
from mjquad.errors import InputError
from mjquad.learning.identification.clocks import body_rates, clock_offset, shifted
from mjquad.learning.identification.free_flight import command_rate, explains_turns, in_free_flight, without_gaps
from mjquad.learning.identification.noise_model import band_passed
from mjquad.logs.flight_logs import Log, Mask
from mjquad.model.vehicle import Vehicle

ADVICE = (
    "Log the motor commands, the accelerometer and the gyroscope at 100 Hz or more, and for drag the velocity and the"
    " orientation. Fly for a minute clear of the ground, with sharp climbs, rolls, pitches and turns in yaw"
)
_NAMING = "A CSV file's columns are named with time=, motors=, accelerometer= and the other keys in --help"
AXES = {"thrust": 2, "roll": 3, "pitch": 4, "yaw": 5}  # rows of `Stretch.motion`
BLOCK = 1.0  # s. Data is held out, and resampled, in whole blocks
RUN_UP = 0.8  # s of commands before a stretch, for the motors' lag and delay
_SHORTEST, _LONGEST, _LEAST_TOTAL = 2.0, 60.0, 5.0  # s
_PERIOD, _SLOWEST_COMMANDS = 0.008, 19.0  # s and Hz
_SETTLING = 5  # rows
_COASTING = 0.2  # s after all motors are cut, in which they coast and do not follow a lag


@dataclasses.dataclass(frozen=True, eq=False)
class Stretch:
    """Unbroken free flight. Row k of `motion` is at its time; an angular acceleration is the mean since row k − 1."""

    path: Path
    start: float  # s into the log
    period: float
    stride: int  # rows of the log in one period
    commands: Floats  # (rotors, rows of the log), 0 to 1, from `run_up` periods before the first row to as many after
    run_up: int
    voltage: Floats | None  # (run_up + n,), V, over the period that leads to each row
    motion: Floats  # (6, n): specific force in m/s², then angular acceleration in rad/s²; NaN if not measured
    rates: Floats  # (3, n) rad/s, one period before each row
    velocity: Floats | None  # (3, n) m/s, in the body frame
    heading: Floats | None  # (2, 3, n): world x and y in the body frame
    trusted: Mask  # false in and just after short gaps in the log, and cuts of the throttle
    held_out: Mask  # the rows that no fit sees

    @functools.cached_property
    def blocks(self) -> np.ndarray:
        """The first row of each block."""
        return np.arange(0, len(self.trusted), round(BLOCK / self.period))

    @functools.cached_property
    def fitted(self) -> Mask:
        """The rows that a fit counts. A filter needs the first few to settle."""
        return self.trusted & ~self.held_out & (np.arange(len(self.trusted)) >= _SETTLING)

    def bridged(self, values: Floats) -> Floats:
        """(..., n) with straight lines across the rows that are not trusted, so that no filter spreads them."""
        if self.trusted.all() or not self.trusted.any():
            return values
        rows, gaps, values = np.flatnonzero(self.trusted), np.flatnonzero(~self.trusted), values.copy()
        place = np.interp(gaps, rows, np.arange(len(rows)))
        before, after = values[..., rows[np.floor(place).astype(int)]], values[..., rows[np.ceil(place).astype(int)]]
        values[..., gaps] = before + place % 1.0 * (after - before)
        return values


@dataclasses.dataclass(frozen=True)
class Flights:
    """The usable part of some logs."""

    stretches: list[Stretch]
    logs: list[Log]
    wholes: list[Stretch]  # each log that has a voltage, from end to end
    offsets: dict[Path, float]  # by which motion capture trails the IMU, s, where it could be found
    set_aside: dict[Path, str]

    @property
    def duration(self) -> float:
        return sum(each.period * each.motion.shape[1] for each in self.stretches)

    @property
    def notes(self) -> list[str]:
        """On logs that show only forces."""
        blind = {each.path for each in self.stretches if np.isnan(each.motion[3, 0])}
        cause = "there is no gyroscope (gyro=), and no orientation that follows the commands closely"
        return [f"Roll, pitch and yaw are not measured in {len(blind)} of {len(self.logs)} logs: {cause}."] * bool(
            blind
        )


def usable_flights(logs: Sequence[Log], vehicle: Vehicle, set_aside: dict[Path, str] | None = None) -> Flights:
    """Raises InputError, with each log's cause and how to do better, if too little is usable."""
    flights = Flights([], [], [], {}, dict(set_aside or {}))
    for log in logs:
        try:
            _add(flights, log, vehicle)
        except InputError as error:
            flights.set_aside[log.path] = str(error)
    if flights.duration < _LEAST_TOTAL:
        named: dict[str, list[str]] = {}
        for path, cause in flights.set_aside.items():
            named.setdefault(re.sub(r"-?\d[\d.]*", "", cause), []).append(f"{path.name}: {cause}")
        causes = [first + f" ({len(rest)} more alike)" * bool(rest) for first, *rest in named.values()]
        causes[3:] = [f"and {sum(map(len, list(named.values())[3:]))} more"] * (len(causes) > 3)
        if causes and not logs:
            unnamed = any("it should name" in cause for cause in causes)
            advice = _NAMING if unnamed else ADVICE if any(" Hz" in cause for cause in causes) else ""
            raise InputError(f"no log can be read. {'; '.join(causes)}. {advice}".rstrip(". "))
        found = f"the logs hold {flights.duration:.1f} s of usable flight, and {_LEAST_TOTAL:g} s is the least"
        raise InputError(f"{found}{' (' + '; '.join(causes) + ')' if causes else ''}. {ADVICE}.")
    return dataclasses.replace(flights, stretches=_with_held_out(flights.stretches))


def _with_held_out(stretches: list[Stretch]) -> list[Stretch]:
    """Holds out every fourth block, in the order of how much they move the axis that they move most.

    A few bursts hold most of a log's motion. This gives the fit and the score each their share of them.
    """
    moved = (np.nan_to_num(band_passed(it.bridged(it.motion[2:]), it.period)) * it.trusted for it in stretches)
    energy = np.hstack([np.add.reduceat(own**2, it.blocks, axis=1) for own, it in zip(moved, stretches, strict=True)])
    shares = energy / (energy.sum(axis=1, keepdims=True) + 1e-300)
    held, marked = np.zeros(shares.shape[1], bool), []
    held[np.lexsort((-shares.max(axis=0), shares.argmax(axis=0)))[2::4]] = True
    for stretch, own in zip(stretches, np.split(held, np.cumsum([len(it.blocks) for it in stretches])), strict=False):
        lengths = np.diff([*stretch.blocks, len(stretch.trusted)])
        marked.append(dataclasses.replace(stretch, held_out=own.repeat(lengths)))
    return marked


def _add(flights: Flights, log: Log, vehicle: Vehicle) -> None:
    if (count := log.commands.shape[1]) != vehicle.rotors.count:
        raise InputError(f"it has {count} motors, and {vehicle.name} has {vehicle.rotors.count} (rotors.count)")
    log = without_gaps(log)
    flying, stride = in_free_flight(log, vehicle.rotors.radius), max(1, round(_PERIOD / log.period))
    if (rate := command_rate(log, flying)) < _SLOWEST_COMMANDS:
        raise InputError(f"its commands are logged at {rate:.2g} Hz or less, which is too slow to show the motors' lag")
    edges = np.flatnonzero(np.diff(flying, prepend=False, append=False)).reshape(-1, 2)
    spans = [(first, last) for first, last in edges if (last - first) * log.period >= _SHORTEST]
    if not spans:
        raise InputError(f"it never flies for {_SHORTEST:g} s on end, clear of the ground and with no gap in the log")
    if (offset := clock_offset(log, flying, stride)) is not None:
        flights.offsets[log.path] = offset
    coarse = _coarse(log, stride, offset or 0.0)
    if log.gyro is None and log.orientation is not None:
        seen = flying[::stride] & coarse["trusted"].astype(bool)
        if not explains_turns(log.commands[::stride].T, coarse["motion"][3:5], seen, stride * log.period):
            coarse["motion"][3:] = np.nan
    for first, last in spans:
        rows = np.arange(first // stride + 1, last // stride)
        for part in np.array_split(rows, np.ceil(len(rows) * stride * log.period / _LONGEST)):
            flights.stretches.append(_stretch(log, stride, coarse, part))
    flights.logs.append(log)
    if log.voltage is not None:
        flights.wholes.append(_stretch(log, stride, coarse, np.arange(len(log.time) // stride)))


def _coarse(log: Log, stride: int, offset: float) -> dict[str, Floats]:
    """Every `stride`-th row of the measurements, with time along the last axis.

    The gyroscope is not smoothed, so that a row's noise stays independent of all earlier commands.
    """
    period = stride * log.period
    force = np.column_stack([ndimage.uniform_filter1d(axis, stride | 1)[::stride] for axis in log.accelerometer.T])
    rates = np.full_like(force, np.nan) if log.gyro is None else log.gyro[::stride]
    coarse, velocity = {}, log.velocity
    if velocity is None and log.position is not None:
        velocity = np.gradient(log.position, log.period, axis=0)
    if log.gyro is None and log.orientation is not None:
        rates = body_rates(log.orientation[::stride], period)
    if log.orientation is not None and velocity is not None and np.isfinite(velocity).all():
        turn = Rotation.from_quat(log.orientation[::stride], scalar_first=True).as_matrix()
        velocity = ndimage.gaussian_filter1d(velocity, 0.015 / log.period, axis=0, mode="nearest")[::stride]
        coarse["velocity"] = shifted(np.einsum("nij,ni->nj", turn, velocity), offset / period).T
        coarse["heading"] = shifted(turn[:, :2], offset / period).transpose(1, 2, 0)
    else:
        force[:, :2] = np.nan  # nothing could explain them
    earlier = shifted(rates, -1)
    coasting = round(_COASTING / log.period) | 1
    driven = ndimage.minimum_filter1d(log.commands.any(axis=1), coasting, origin=coasting // 2)
    coarse["trusted"] = ndimage.minimum_filter1d(log.trusted & driven, (2 * _SETTLING + 1) * stride, origin=2 * stride)[
        ::stride
    ]
    return coarse | {"motion": np.hstack([force, (rates - earlier) / period]).T, "rates": np.nan_to_num(earlier).T}


def _stretch(log: Log, stride: int, coarse: dict[str, Floats], rows: np.ndarray) -> Stretch:
    period = stride * log.period
    run_up, own = round(RUN_UP / period), {name: values[..., rows].copy() for name, values in coarse.items()}
    fine = np.arange((rows[0] - run_up - 1) * stride + 1, (rows[-1] + run_up) * stride + 1)
    voltage = None if log.voltage is None else log.voltage.take(fine - 1, mode="clip")
    return Stretch(
        path=log.path,
        start=float(log.time[rows[0] * stride]),
        period=period,
        stride=stride,
        commands=log.commands.take(fine, axis=0, mode="clip").T.copy(),
        run_up=run_up,
        voltage=None if voltage is None else voltage.reshape(-1, stride).mean(axis=1)[:-run_up],
        motion=own["motion"],
        rates=own["rates"],
        velocity=own.get("velocity"),
        heading=own.get("heading"),
        trusted=own["trusted"].astype(bool),
        held_out=np.zeros(len(rows), bool),
    )
