"""Fits a battery's sag and drain: V = (each log's own start) − drain ∫load − sag load."""

from typing import NamedTuple

import numpy as np
from scipy import special

from mjquad.compiled.records import Floats
from mjquad.learning.identification.least_squares import LEVEL
from mjquad.learning.identification.prediction import rotor_speeds
from mjquad.learning.identification.stretches import Flights
from mjquad.learning.identification.unknowns import Model
from mjquad.model.battery import Battery

_CELL_FULL, _CELL_EMPTY, _CELL_MOST = 4.2, 3.4, 4.36  # V, of lithium polymer at rest
_USUAL_ENDURANCE, _GROUPS = 600.0, 10


class BatteryFit(NamedTuple):
    battery: Battery
    intervals: dict[str, tuple[float, float]]  # for those of sag and endurance that the logs show


def first_battery(flights: Flights) -> Battery | None:
    """One whose rated voltage is the usual one in flight, for a start. None if no log's voltage ever changes."""
    voltages = [each.voltage for each in flights.stretches if each.voltage is not None]
    if not voltages or np.ptp(every := np.concatenate(voltages)) <= 0.0 or (usual := float(np.median(every))) <= 0.0:
        return None
    return Battery(full=usual, empty=usual, endurance=_USUAL_ENDURANCE)


def fit_battery(model: Model, flights: Flights, given: Battery | None) -> BatteryFit:
    """Full and empty are as given, or those of lithium-polymer cells: only a whole discharge shows them."""
    vehicle, tables, means = model.vehicle, [], []
    for whole in flights.wholes:
        assert whole.voltage is not None
        load = ((rotor_speeds(vehicle, model.wiring, whole).final / vehicle.hover_speed) ** 3).mean(axis=0)
        # A stretch's voltage is that of the row before.
        table = np.column_stack([-load[:-1], -np.cumsum(load[:-1]) * whole.period, whole.voltage[whole.run_up + 1 :]])
        table = table[whole.run_up :]
        means.append(table.mean(axis=0))
        tables.append(table - means[-1])
    groups = tables if len(tables) >= 5 else np.array_split(np.vstack(tables), _GROUPS)
    grams = np.array([each.T @ each for each in groups])

    def solved(gram: Floats) -> np.ndarray:
        return np.linalg.solve(gram[:2, :2] + 1e-9 * np.eye(2), gram[:2, 2])

    (sag, drain), lacking = solved(grams.sum(axis=0)), np.array([solved(grams.sum(axis=0) - it) for it in grams])
    margins = special.stdtrit(len(grams) - 1, 0.5 + LEVEL / 2) * lacking.std(axis=0) * np.sqrt(len(grams) - 1)
    margins += 0.02 * np.abs([sag, drain])  # for the error of the load
    shows_sag, shows_drain = 1.5 * margins < (sag, drain)
    sag, drain = sag if shows_sag else given.sag if given else 0.0, drain if shows_drain else 0.0
    starts = np.array(means) @ (-sag, -drain, 1.0)

    cells = np.ceil(starts.max() / _CELL_MOST)
    full, empty = cells * _CELL_FULL, cells * _CELL_EMPTY
    if given and given.empty < starts.max() < 1.1 * given.full and given.empty < given.full:
        full, empty = given.full, given.empty
    full, empty = (starts.max() if starts.max() > 1.03 * full else full), min(empty, 0.98 * starts.min())
    # Logged PWM comes after any compensation, so it cannot show one.
    by_voltage, is_pwm = model.commands.by_voltage, model.commands.linear_in == "speed"
    battery = Battery(
        full=full,
        empty=empty,
        sag=min(sag, 0.3 * full),
        endurance=max((full - empty) / drain, 1.0) if shows_drain else given.endurance if given else _USUAL_ENDURANCE,
        charge=min((np.median(starts) - empty) / (full - empty), 1.0),
        compensated=bool(given and given.compensated) if by_voltage and is_pwm else not by_voltage,
    )
    intervals = {"sag": (sag - margins[0], sag + margins[0])} if shows_sag else {}
    if shows_drain:
        intervals["endurance"] = (full - empty) / (drain + margins[1]), (full - empty) / (drain - margins[1])
    return BatteryFit(battery, intervals)
