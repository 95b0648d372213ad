"""How much the constants differ from flight to flight, beyond the errors of each flight's own fit."""

import dataclasses

import numpy as np
from scipy import special

from mjquad.compiled.records import Floats
from mjquad.learning.identification.least_squares import LEVEL, NormalEquations, fit
from mjquad.learning.identification.residuals import evaluate
from mjquad.learning.identification.stretches import Flights
from mjquad.learning.identification.unknowns import TRIMS
from mjquad.learning.identification.vehicle_fit import VehicleFit

_LEAST_FLIGHTS, _VAGUEST, _SMALLEST, _WIDEST = 3, 0.15, 0.005, 0.9
_SHORTEST = 4.0  # s of a flight, for a fit of its own
_OWN = ("thrust", "lag", "roll_inertia", "pitch_inertia", "torque_ratio", "rotor_momentum", "rotor", "area", *TRIMS)


def scatter_of(fitted: VehicleFit, flights: Flights) -> dict[str, float]:
    """The half-width of the uniform range with the flights' variance, for each key of `mismatch` that they measure.

    It is zero where the errors explain the scatter. A change of mass looks like one of thrust, and counts as one.
    """
    pooled, free = fitted.whitened, [name for name in fitted.free if name in _OWN]
    speeds = [np.linalg.norm(each.velocity, axis=0).mean() for each in flights.stretches if each.velocity is not None]
    speed = float(np.mean(speeds or [0.0]))
    drag = max(pooled.model.values["rotor"] + pooled.model.values["area"] * speed, 1e-9)
    # Stronger rotors hover more slowly, which raises the drag "at hover" that a flight's own fit reports.
    slower = 0.5 * pooled.model.values["rotor"] / drag
    mixes = {
        "thrust": {"thrust": 1.0},
        "inertia": {"roll_inertia": 0.5, "pitch_inertia": 0.5},
        "motor_lag": {"lag": 1.0},
        "drag": {"rotor": 1.0 / drag, "thrust": slower} | ({"area": speed / drag} if "area" in free else {}),
    }
    directions = {
        key: np.array([mix.get(it, 0.0) for it in free]) for key, mix in mixes.items() if set(mix) <= set(free)
    }
    estimates: dict[str, list[tuple[float, float]]] = {key: [] for key in directions}
    for log in flights.logs if len(flights.logs) >= _LEAST_FLIGHTS else ():
        own = [index for index, each in enumerate(flights.stretches) if each.path == log.path]
        stretches = [flights.stretches[index] for index in own]
        if sum(each.period * each.fitted.sum() for each in stretches) < _SHORTEST:
            continue
        # A noise model would take up a ringing misfit and hold the fit where it began, so the band is fitted first.
        banded = dataclasses.replace(pooled.model, banded=True)
        point = fit(evaluate(banded, stretches, pooled.winds[own]), stretches, free, 2)
        point = fit(evaluate(pooled.model.with_values(point.model.values), stretches, point.winds), stretches, free, 4)
        solution, values = NormalEquations(point, stretches, free).solve(free), [point.model.values[it] for it in free]
        for key, direction in directions.items():
            estimates[key].append((direction @ values, solution.margin(direction) / special.ndtri(0.5 + LEVEL / 2)))
    for key, each in estimates.items():  # a flight that hardly excites a constant says nothing of it
        vaguest = min([_VAGUEST, *(max(3.0 * error, 0.02) for _, error in each)])
        estimates[key] = [(value, error) for value, error in each if error < vaguest]
    return {key: _half_width(*np.transpose(each)) for key, each in estimates.items() if len(each) >= _LEAST_FLIGHTS}


def _half_width(values: Floats, errors: Floats) -> float:
    variance, noise, degrees = values.var(ddof=1), (errors**2).mean(), len(values) - 1
    width = (
        float(np.sqrt(3.0 * (variance - noise))) if variance * degrees > noise * special.chdtri(degrees, 0.05) else 0.0
    )
    return min(width, _WIDEST) * (width > _SMALLEST)
