"""Measures the thrust ratio in a flight log, with no formula for ground effect.

In free air the specific force is fitted as (a + b · climb) · Σ lag(driveᵢ ^ exponent). Near the ground, the label is
the measured specific force over what that fit predicts.
"""

import dataclasses
import itertools
import math
from collections.abc import Sequence

import numpy as np
from scipy.signal import lfilter

from mjquad.compiled.records import Floats
from mjquad.errors import InputError
from mjquad.logs.flight_logs import Log, LogFormat, Mask
from mjquad.physics.ground_effect import FREE_AIR

_CLEAR = 0.25  # radii between the feet and the floor, below which they may touch
_LEVEL = math.cos(math.radians(20.0))
_GAP = 5  # periods
_SHOCK = 0.3  # g from one sample to the next
_CUT = 0.7  # of the thrust: after a command below this, rotors coast down more slowly than the lag says
_RINGING = 0.25  # s for which a knock or a gap spoils the samples after it
_LEAST_FREE_AIR = 1.0  # s
_WORST_FREE_AIR = 0.15  # g, root mean square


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


def gaps_in(log: Log) -> Mask:
    """(rows,) booleans: whether each row follows a gap in time."""
    return np.diff(log.time, prepend=0.0) > _GAP * log.period


def label(log: Log, form: LogFormat, radius: float, standing: float) -> Samples:
    """Thrust ratios near the ground, for rotors of `radius` (m) that rest `standing` (m) up; InputError if none."""
    commanded = (log.drive / log.drive.max()) ** form.exponent
    thrusts = _lagged(log, commanded, form.lag)
    clearance = (log.height - (_floor(log, thrusts.sum(axis=1), radius) if form.floor is None else form.floor)) / radius
    height, clear = clearance + standing / radius, clearance > _CLEAR
    knocks = (np.abs(np.diff(log.specific_force, prepend=1.0)) > _SHOCK) | (np.roll(clear, 1) & ~clear)
    knocks |= commanded.sum(axis=1) < _CUT * thrusts.sum(axis=1)
    spoilt = _around(log.time, knocks, 0.03, _RINGING) | _around(log.time, gaps_in(log), 0.0, _RINGING + 3 * form.lag)
    usable = clear & log.trusted & ~spoilt & (log.drive.min(axis=1) > 0.0)

    free = usable & (height >= FREE_AIR)
    if free.sum() * log.period < _LEAST_FREE_AIR:
        raise InputError(
            f"{log.path}: under {_LEAST_FREE_AIR:g} s of steady flight with the rotors above {FREE_AIR * radius:.3g} m"
            f" ({FREE_AIR:g} radii), which is needed to calibrate thrust"
        )
    terms = thrusts.sum(axis=1, keepdims=True) * np.column_stack([np.ones_like(log.climb), log.climb])
    predicted = terms @ _calibration(terms[free], log.specific_force[free])
    if (misfit := np.sqrt(np.mean((predicted - log.specific_force)[free] ** 2))) > _WORST_FREE_AIR:
        raise InputError(f"{log.path}: in free air the accelerometer is {misfit:.2g} g from what the motors explain")

    speeds = np.sqrt(thrusts / np.median(thrusts[free], axis=0))
    near = usable & (height < FREE_AIR) & (log.upright > _LEVEL) & (speeds.min(axis=1) > 0.5) & (predicted > 0.25)
    if not near.any():
        raise InputError(
            f"{log.path}: no steady flight near the ground, with the rotors below {FREE_AIR * radius:.3g} m"
        )
    return Samples(height[near], np.sort(speeds[near]), log.specific_force[near] / predicted[near])


def _calibration(terms: Floats, force: Floats) -> Floats:
    """a and b. A flight that hardly climbs in free air says nothing of b, and a ridge then holds it near zero."""
    ridge = [0.0, 0.01 * float(np.linalg.norm(terms[:, 0]))]
    return np.linalg.lstsq(np.vstack([terms, ridge]), np.append(force, 0.0))[0]


def _lagged(log: Log, values: Floats, lag: float) -> Floats:
    """A first-order lag, on an even clock from which long gaps are cut."""
    if lag == 0.0:
        return values
    ticks = np.cumsum(np.minimum(np.diff(log.time, prepend=0.0) / log.period, _GAP))
    even, kept = np.arange(math.ceil(ticks[-1]) + 1), math.exp(-log.period / lag)
    columns = [np.interp(even, ticks, column) for column in values.T]
    filtered = [lfilter([1.0 - kept], [1.0, -kept], column, zi=[kept * column[0]])[0] for column in columns]
    return np.column_stack([np.interp(ticks, even, column) for column in filtered])


def _floor(log: Log, thrust: Floats, radius: float) -> Floats:
    """For each row, the height logged in the nearest rest: a vehicle may take off from a pad and land beside it."""
    held_up = (thrust < 0.4 * np.percentile(thrust, 90)) & (np.abs(log.specific_force - 1.0) < 0.1)
    resting = held_up & (log.height < np.percentile(log.height[held_up], 10) + 2 * radius) if held_up.any() else held_up
    stretches = np.split(np.flatnonzero(resting), np.flatnonzero(np.diff(log.time[resting]) > 1.0) + 1)
    rests = [rows for rows in stretches if len(rows) >= 5]
    if not rests:
        raise InputError(
            f"{log.path}: nothing shows where the ground is, as it never rests there with the motors idle; if it flies"
            " near the ground, give floor="
        )
    turns = [0.5 * (log.time[before[-1]] + log.time[after[0]]) for before, after in itertools.pairwise(rests)]
    return np.array([np.median(log.height[rows]) for rows in rests])[np.searchsorted(turns, log.time)]


def _around(time: Floats, events: Mask, before: float, after: float) -> Mask:
    """The rows from `before` an event until `after` it."""
    moments = time[events]
    return np.searchsorted(moments, time + before, "right") > np.searchsorted(moments, time - after)
