"""How well a vehicle, as it stands, predicts the accelerations in flight logs."""

import dataclasses
import functools
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mjquad.compiled.records import Floats
from mjquad.learning.identification.motor_order import Survey, reordered, survey
from mjquad.learning.identification.noise_model import band_passed
from mjquad.learning.identification.prediction import Predictor, Wiring, rotor_speeds
from mjquad.learning.identification.stretches import AXES, Flights, Stretch, usable_flights
from mjquad.logs.flight_logs import Log, Mask
from mjquad.model.vehicle import Vehicle

_EDGE = 0.25  # s at each end of a stretch, where the filter has not settled
_ACCELEROMETER_DELAYS = (-0.01, -0.005, 0.0, 0.005, 0.01, 0.015, 0.02, 0.03)


class Comparison(NamedTuple):
    """One stretch's thrust (m/s²) and roll, pitch and yaw accelerations (rad/s²), band-passed, each (4, n)."""

    stretch: Stretch
    measured: Floats
    predicted: Floats
    scored: Mask
    thrust_ratio: float  # predicted over measured, in the mean


@dataclasses.dataclass(frozen=True)
class Score:
    """`fit` holds thrust_r2, roll_r2, pitch_r2 and yaw_r2. An axis that the flights do not excite has None."""

    fit: dict[str, float | None]
    thrust_ratio: float  # the mean thrust that the vehicle predicts, over that measured
    wiring: Wiring
    order: list[int]  # the vehicle's rotor, from 0, that each column of commands drives
    comparisons: list[Comparison]
    notes: list[str]
    set_aside: dict[Path, str]


def score_vehicle(
    vehicle: Vehicle, logs: Sequence[Log], set_aside: dict[Path, str] | None = None, held_out: bool = False
) -> Score:
    """R² from 0.5 to 8 Hz, over all free flight or over the part that `identify` holds out.

    None of the vehicle's constants is fitted. What belongs to the logs is found again: the order of their motors,
    what their commands are linear in, and the offsets of their clocks. `set_aside` is that of `read_logs`.
    Raises InputError if the logs hold too little free flight.
    """
    flights = usable_flights(logs, vehicle, set_aside)
    return score_flights(vehicle, flights, survey(vehicle, flights.stretches), held_out)


def score_flights(vehicle: Vehicle, flights: Flights, found: Survey, held_out: bool, skew: float = 0.0) -> Score:
    """The same, for flights that are cut and surveyed. `skew` is the wiring's `command_skew`."""
    ordered, stretches = reordered(vehicle, found.order), flights.stretches
    measured = [band_passed(each.bridged(each.motion[2:]), each.period) for each in stretches]
    excited = np.array([found.excited[name] for name in AXES])
    lengths = [each.period * len(each.trusted) for each in stretches]

    @functools.cache
    def misfit(wiring: Wiring) -> float:
        """The mean thrust weighs most, so that a wrong vehicle cannot hide behind a wrong reading of the commands."""
        comparisons = _compare(ordered, wiring, stretches, measured, False if held_out else None)
        levels = np.log(np.maximum([each.thrust_ratio for each in comparisons], 1e-3)) / 0.1
        return float(
            np.nansum(_unexplained(comparisons)[excited].clip(max=1.0)) + np.average(levels**2, weights=lengths)
        )

    voltages = (False, True) if vehicle.battery and flights.wholes else (False,)
    maps = itertools.product(("thrust", "speed"), voltages)
    wiring = min((Wiring(kind, by_voltage, 0.5, skew) for kind, by_voltage in maps), key=misfit)  # type: ignore[arg-type]
    wiring = min((dataclasses.replace(wiring, command_rows=rows) for rows in (0.0, 0.5, 1.0)), key=misfit)
    wiring = min((dataclasses.replace(wiring, accelerometer_delay=it) for it in _ACCELEROMETER_DELAYS), key=misfit)
    comparisons = _compare(ordered, wiring, stretches, measured, True if held_out else None)
    ratio = float(np.average([each.thrust_ratio for each in comparisons], weights=lengths))
    shares = np.where(excited, _unexplained(comparisons), np.nan)
    fit = {f"{name}_r2": None if np.isnan(it) else float(1.0 - it) for name, it in zip(AXES, shares, strict=True)}

    notes = flights.notes
    if found.order != sorted(found.order):
        notes.append(f"The logs' motors are the vehicle's rotors {', '.join(str(it + 1) for it in found.order)}.")
    if tuple(found.spins) != ordered.rotors.spins:
        notes.append(f"The logs' motors spin {found.spins}, and the vehicle has {list(ordered.rotors.spins)} there.")
    if abs(ratio - 1.0) > 0.05:
        notes.append(f"For the logged commands, the vehicle predicts {ratio:.2f} times the measured thrust.")
    return Score(fit, ratio, wiring, found.order, comparisons, notes, flights.set_aside)


def _compare(
    vehicle: Vehicle, wiring: Wiring, stretches: Sequence[Stretch], measured: Sequence[Floats], held_out: bool | None
) -> list[Comparison]:
    """On the rows that are held out, on those that are not, or on all."""
    predictor, comparisons = Predictor(vehicle, wiring), []
    for stretch, seen in zip(stretches, measured, strict=True):
        motion, edge = (
            predictor.motion(stretch, rotor_speeds(vehicle, wiring, stretch))[2:],
            round(_EDGE / stretch.period),
        )
        scored = stretch.trusted & (held_out is None or stretch.held_out == held_out)
        scored[:edge] = scored[-edge:] = False
        ratio = float(motion[0].mean() / stretch.motion[2].mean())
        predicted = band_passed(stretch.bridged(motion), stretch.period)
        comparisons.append(Comparison(stretch, seen, predicted, scored, ratio))
    return comparisons


def _unexplained(comparisons: Sequence[Comparison]) -> Floats:
    """(4,) 1 − R². It is NaN for an axis that no log measures."""
    errors = sum(np.nansum((it.measured - it.predicted)[:, it.scored] ** 2, axis=1) for it in comparisons)
    squares = sum(np.nansum(it.measured[:, it.scored] ** 2, axis=1) for it in comparisons)
    return errors / np.where(squares, squares, np.nan)
