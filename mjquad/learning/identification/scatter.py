"""How much the constants differ from flight to flight, beyond the errors of each flight's own fit."""

import numpy as np
from scipy import special

from mjquad.learning.identification.least_squares import LEVEL
from mjquad.learning.identification.stretches import Flights
from mjquad.learning.identification.unknowns import TRIMS
from mjquad.learning.identification.vehicle_fit import VehicleFit

_LEAST_FLIGHTS, _VAGUEST, _SMALLEST, _WIDEST = 3, 0.15, 0.005, 0.9
_OWN = ("thrust", "lag", "roll_inertia", "pitch_inertia", "torque_ratio", "rotor", *TRIMS)


def scatter_of(fit: VehicleFit, flights: Flights) -> dict[str, float]:
    """The half-width of the uniform range with the flights' variance, for each key of `mismatch` that they measure.

    It is zero where the errors explain the scatter. A change of mass looks like one of thrust, and counts as one.
    """
    names, values = fit.whitened.names, fit.whitened.point.model.values
    speeds = [np.linalg.norm(each.velocity, axis=0).mean() for each in flights.stretches if each.velocity is not None]
    drag = values["rotor"] + values["area"] * float(np.mean(speeds or [0.0]))
    mixes = {
        "thrust": {"thrust": 1.0},
        "inertia": {"roll_inertia": 0.5, "pitch_inertia": 0.5},
        "motor_lag": {"lag": 1.0},
        "drag": {"rotor": 1.0 / max(drag, 1e-9)},
    }
    free = [name for name in fit.free if name in _OWN and name in names]
    solutions = [fit.whitened.solve(free, flight=index) for index in np.unique(fit.whitened.flights)]
    scatter = {}
    for key, mix in mixes.items():
        direction = np.array([mix.get(name, 0.0) for name in names])
        changes = np.array([direction @ each.step for each in solutions])
        errors = np.array([each.margin(direction) for each in solutions]) / special.ndtri(0.5 + LEVEL / 2)
        if set(mix) <= set(free) and (sound := errors < _VAGUEST).sum() >= _LEAST_FLIGHTS:
            variance, noise = changes[sound].var(ddof=1), (errors[sound] ** 2).mean()
            clear = variance * (sound.sum() - 1) > noise * special.chdtri(sound.sum() - 1, 0.05)
            width = float(np.sqrt(3.0 * (variance - noise))) if clear else 0.0
            scatter[key] = min(width, _WIDEST) * (width > _SMALLEST)
    return scatter
