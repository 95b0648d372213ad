"""Measures the thrust ratio in a flight log, with no formula for ground effect.

In free air the specific force is fitted as (a + b · climb) · Σ lag(driveᵢ ^ exponent). Near the ground, the label is
the measured specific force over what that fit predicts.
"""

import dataclasses
import itertools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from mjquad.compiled.records import Floats
from mjquad.errors import InputError
from mjquad.logs.flight_logs import Log, LogFormat, Mask
from mjquad.logs.log_format import Column
from mjquad.model.spec import TWO, NonNegative, Number, Positive
from mjquad.model.vehicle import GRAVITY
from mjquad.physics.ground_effect import FREE_AIR

_CLEAR = 0.25  # radii between the feet and the floor, below which they may touch
_LEVEL = math.cos(math.radians(20.0))
_GAP = 5  # periods
_SHOCK = 0.3  # g from one sample to the next
_CUT = 0.7  # of the thrust: after a command below this, rotors coast down more slowly than the lag says
_RINGING = 0.25  # s for which a knock or a gap spoils the samples after it
_LEAST_FREE_AIR = 1.0  # s
_WORST_FREE_AIR = 0.15  # g, root mean square


class LabelFormat(LogFormat):
    """A log's columns, and the model of thrust that labels it."""

    absolute: ClassVar[bool] = False

    tilt: Annotated[tuple[Column, ...], TWO] | None = Field(
        ("qx", "qy"), description="in place of orientation: the quaternion's x and y; without either, level"
    )
    exponent: Annotated[Positive, Field(le=4)] = Field(
        1.75, description="thrust grows as command × voltage to this power: 2 for rotor speeds, 1 for thrusts"
    )
    lag: Annotated[NonNegative, Field(le=1)] = Field(
        0.057, description="of thrust behind the command, in s (for another vehicle=, its own): 0 for rotor speeds"
    )
    floor: Number | None = Field(None, description="the height logged at rest (default: found in each flight)")

    def _optional_keys(self) -> list[tuple[str, ...]]:
        """Only what the labels need is read."""
        return [("voltage",), ("position", "height"), ("velocity", "climb"), ("orientation", "tilt")]


@dataclasses.dataclass(frozen=True)
class Samples:
    """Measurements below the height of free air."""

    height: Floats  # of the rotors, in radii
    speeds: Floats  # (samples, 4): over each rotor's speed in hover, ascending
    ratio: Floats

    @classmethod
    def joined(cls, parts: Sequence["Samples"]) -> "Samples":
        """The samples of several flights, concatenated."""
        return cls(*(np.concatenate([getattr(part, f.name) for part in parts]) for f in dataclasses.fields(cls)))


def label(log: Log, form: LabelFormat, radius: float, standing: float) -> Samples:
    """Thrust ratios near the ground, for rotors of `radius` (m) that rest `standing` (m) up; InputError if none."""
    if log.position is None:
        raise InputError(f"{log.path}: it has no height; name its column with height=")
    drive = log.commands if log.voltage is None else log.commands * log.voltage[:, None]
    commanded = (drive / drive.max()) ** form.exponent
    stamps = log.time if log.logged_at is None else log.logged_at
    rows = ~np.isnan(stamps)  # only what was measured is a sample
    thrusts, commanded = _lagged(commanded, log.period, form.lag)[rows], commanded[rows]
    time, force, altitude = stamps[rows], log.accelerometer[rows, 2] / GRAVITY, log.position[rows, 2]
    climb = np.gradient(altitude, time) if log.velocity is None else log.velocity[rows, 2]
    upright = 1.0 if log.orientation is None else 1.0 - 2.0 * (log.orientation[rows, 1:3] ** 2).sum(axis=1)

    floor = _floor(log.path, time, altitude, force, thrusts.sum(axis=1), radius) if form.floor is None else form.floor
    clearance = (altitude - floor) / radius
    height, clear = clearance + standing / radius, clearance > _CLEAR
    knocks = (np.abs(np.diff(force, prepend=1.0)) > _SHOCK) | (np.roll(clear, 1) & ~clear)
    knocks |= commanded.sum(axis=1) < _CUT * thrusts.sum(axis=1)
    gaps = np.diff(time, prepend=0.0) > _GAP * log.period
    spoilt = _around(time, knocks, 0.03, _RINGING) | _around(time, gaps, 0.0, _RINGING + 3 * form.lag)
    usable = clear & log.trusted[rows] & ~spoilt & (commanded.min(axis=1) > 0.0)

    free = usable & (height >= FREE_AIR)
    if free.sum() * log.period < _LEAST_FREE_AIR:
        raise InputError(
            f"{log.path}: under {_LEAST_FREE_AIR:g} s of steady flight with the rotors above {FREE_AIR * radius:.3g} m"
            f" ({FREE_AIR:g} radii), which is needed to calibrate thrust"
        )
    terms = thrusts.sum(axis=1, keepdims=True) * np.column_stack([np.ones_like(climb), climb])
    predicted = terms @ _calibration(terms[free], force[free])
    if (misfit := np.sqrt(np.mean((predicted - force)[free] ** 2))) > _WORST_FREE_AIR:
        raise InputError(f"{log.path}: in free air the accelerometer is {misfit:.2g} g from what the motors explain")

    speeds = np.sqrt(thrusts / np.median(thrusts[free], axis=0))
    near = usable & (height < FREE_AIR) & (upright > _LEVEL) & (speeds.min(axis=1) > 0.5) & (predicted > 0.25)
    if not near.any():
        raise InputError(
            f"{log.path}: no steady flight near the ground, with the rotors below {FREE_AIR * radius:.3g} m"
        )
    four = np.linspace(0, speeds.shape[1] - 1, 4).round().astype(int)
    return Samples(height[near], np.sort(speeds[near])[:, four], force[near] / predicted[near])


def _calibration(terms: Floats, force: Floats) -> Floats:
    """a and b. A flight that hardly climbs in free air says nothing of b, and a ridge then holds it near zero."""
    ridge = [0.0, 0.01 * float(np.linalg.norm(terms[:, 0]))]
    return np.linalg.lstsq(np.vstack([terms, ridge]), np.append(force, 0.0))[0]


def _lagged(values: Floats, period: float, lag: float) -> Floats:
    """A first-order lag of each column, which starts at its first value."""
    from scipy.signal import lfilter

    kept = math.exp(-period / lag) if lag else 0.0
    return lfilter([1.0 - kept], [1.0, -kept], values, axis=0, zi=kept * values[:1])[0]


def _floor(path: Path, time: Floats, height: Floats, force: Floats, thrust: Floats, radius: float) -> Floats:
    """For each row, the height logged in the nearest rest: a vehicle may take off from a pad and land beside it."""
    held_up = (thrust < 0.4 * np.percentile(thrust, 90)) & (np.abs(force - 1.0) < 0.1)
    resting = held_up & (height < np.percentile(height[held_up], 10) + 2 * radius) if held_up.any() else held_up
    stretches = np.split(np.flatnonzero(resting), np.flatnonzero(np.diff(time[resting]) > 1.0) + 1)
    rests = [rows for rows in stretches if len(rows) >= 5]
    if not rests:
        raise InputError(
            f"{path}: nothing shows where the ground is, as it never rests there with the motors idle; if it flies"
            " near the ground, give floor="
        )
    turns = [0.5 * (time[before[-1]] + time[after[0]]) for before, after in itertools.pairwise(rests)]
    return np.array([np.median(height[rows]) for rows in rests])[np.searchsorted(turns, time)]


def _around(time: Floats, events: Mask, before: float, after: float) -> Mask:
    """The rows from `before` an event until `after` it."""
    moments = time[events]
    return np.searchsorted(moments, time + before, "right") > np.searchsorted(moments, time - after)
