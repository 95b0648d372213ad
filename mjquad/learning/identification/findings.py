"""Each constant in its own units, with its interval, or with the manoeuvre that would find it."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from mjquad.learning.identification.unknowns import PRODUCTS, TRIMS, UNKNOWNS, Model
from mjquad.learning.identification.vehicle_fit import FLATNESS, VehicleFit
from mjquad.model.vehicle import GRAVITY, Vehicle

# What no resampling shows, as a share of the value: the sampling of the log, and the sensors' own scale.
_SYSTEMATIC = 0.02
_ASSUMED_UNLESS_SEEN = ("flatness", "angular_z")

CLIMB = "sharp steps of throttle, a few a second"
ROLL, PITCH = "quick rolls from side to side", "quick pitches to and fro"
YAW = "quick turns in yaw, both ways"
_DASH = "dashes to and fro along body {}, with velocity and orientation logged"
_DIVE = "climbs and descents at 1 m/s or more, with velocity and orientation logged"


class Finding(NamedTuple):
    """A constant that is "kept" has its given value. One that is "absent" is zero, and its interval bounds it."""

    name: str
    unit: str
    value: float
    status: Literal["found", "assumed", "absent", "kept"]
    low: float | None = None
    high: float | None = None
    manoeuvre: str = ""  # that would find it, or find it better


class _Constant(NamedTuple):
    name: str
    unit: str
    of: Callable[[Vehicle], float]
    unknowns: tuple[str, ...]  # the first is the one that must be observable; any that was fitted finds it
    manoeuvre: str
    by_yaw_inertia: bool = False  # whether the logs give it only in proportion to Izz


def _constants(count: int) -> list[_Constant]:
    def drag(kind: str, axis: int) -> Callable[[Vehicle], float]:
        return lambda vehicle: vehicle.drag.along_axes(kind)[axis]

    def inertia(row: int, column: int) -> Callable[[Vehicle], float]:
        return lambda vehicle: vehicle.inertia_matrix[row, column]

    def trim(index: int) -> Callable[[Vehicle], float]:
        return lambda vehicle: vehicle.rotors.trim[index] if vehicle.rotors.trim else 0.0

    def exponent(vehicle: Vehicle) -> float:
        thrust, hover = vehicle.rotors.thrust, vehicle.hover_speed
        return float(np.log(thrust(1.01 * hover) / thrust(hover)) / np.log(1.01))

    def torque_ratio(vehicle: Vehicle) -> float:
        return float(vehicle.rotors.square_law(vehicle.mass * GRAVITY)[1])

    tumble, sweep = "rolls and pitches during a fast spin in yaw", f"{CLIMB}, from idle to full"
    x, y = _DASH.format("x"), _DASH.format("y")
    return [
        _Constant("max_thrust", "N", lambda it: it.rotors.max_thrust, ("thrust",), sweep),
        _Constant("thrust_exponent", "", exponent, ("linear", "constant"), sweep),
        _Constant("rotors.time_constant", "s", lambda it: it.rotors.time_constant, ("lag",), f"{CLIMB}, or {ROLL}"),
        _Constant("rotors.delay", "s", lambda it: it.rotors.delay, ("delay",), f"{CLIMB}, or {ROLL}"),
        _Constant("inertia.xx", "kg·m²", inertia(0, 0), ("roll_inertia",), ROLL),
        _Constant("inertia.yy", "kg·m²", inertia(1, 1), ("pitch_inertia",), PITCH),
        _Constant("inertia.zz", "kg·m²", inertia(2, 2), ("flatness",), tumble, True),
        *(
            _Constant(f"inertia.{it[-2:]}", "kg·m²", inertia(*at), (it,), f"{ROLL}, and {PITCH}")
            for it, at in PRODUCTS.items()
        ),
        _Constant("torque_ratio", "m", torque_ratio, ("torque_ratio",), YAW, True),
        _Constant("rotors.inertia", "kg·m²", lambda it: it.rotors.inertia, ("rotor_inertia", "rotor_momentum"), YAW, True),
        _Constant("rotors.inflow", "s/m", lambda it: it.rotors.inflow, ("inflow",), _DIVE),
        _Constant("drag.rotor.x", "1/s", drag("rotor", 0), ("rotor",), x),
        _Constant("drag.rotor.y", "1/s", drag("rotor", 1), ("rotor", "rotor_y"), y),
        _Constant("drag.rotor.z", "1/s", drag("rotor", 2), ("rotor_z",), _DIVE),
        _Constant("drag.area.x", "m²", drag("area", 0), ("area",), f"faster {x}"),
        _Constant("drag.area.y", "m²", drag("area", 1), ("area", "area_y"), f"faster {y}"),
        _Constant("drag.area.z", "m²", drag("area", 2), ("area", "area_z"), f"faster {_DIVE}"),
        _Constant("drag.angular.xy", "N·m·s", drag("angular", 0), ("angular",), "long, fast rolls and pitches"),
        _Constant("drag.angular.z", "N·m·s", drag("angular", 2), ("angular_z", "angular"), "long, fast spins in yaw"),
        *(
            _Constant(f"rotors.trim.{it + 1}", "", trim(it), TRIMS, "a hover, with the gyroscope logged")
            for it in range(count)
        ),
    ]


def findings_of(fit: VehicleFit, written: Model) -> list[Finding]:
    """`written` is the fit's model as it goes into the file.

    An interval spans that of the fit, that of a fit with every effect switched on, and the values of its rivals.
    """
    names, model, vehicle = fit.equations.names, fit.model, written.vehicle
    every = [name for name in names if name in fit.free or name not in _ASSUMED_UNLESS_SEEN]
    solutions = fit.equations.solve(fit.free), fit.equations.solve(every)
    steps = [1e-4 * UNKNOWNS[name].scale for name in names]
    moved = [model.with_values({it: model.values[it] + step}).vehicle for it, step in zip(names, steps, strict=True)]
    centre, rivals, findings = model.vehicle, [each.vehicle for each in fit.rivals], []
    for constant in _constants(vehicle.rotors.count):
        name, unit, value, fitted = constant.name, constant.unit, float(constant.of(vehicle)), constant.of(centre)
        found = any(each in fit.free for each in constant.unknowns)
        found |= name == "rotors.delay" and "lag" in fit.free  # it may be held at a round value
        assumed = name == "inertia.zz" and not found and {"roll_inertia", "pitch_inertia"} <= set(fit.free)
        if not (found or assumed or (constant.unknowns[0] in names and (not value or name == "thrust_exponent"))):
            findings.append(Finding(name, unit, value, "kept", manoeuvre=constant.manoeuvre))
            continue
        slopes = np.array([constant.of(each) - fitted for each in moved]) / steps
        spans = [(step, it.margin(slopes)) for it in solutions for step in (0.0, slopes @ it.step)]
        changes = [step + sign * margin for step, margin in spans for sign in (-1.0, 1.0)]
        positive = fitted > 0.0 and not UNKNOWNS[constant.unknowns[0]].least and name != "rotors.delay"
        ends = [fitted * np.exp(min(it / fitted, 5.0)) if positive else fitted + it for it in changes]
        ends += [value, *(constant.of(each) for each in rivals if constant.of(each))]
        low, high = min(ends) - _SYSTEMATIC * abs(value), max(ends) + _SYSTEMATIC * abs(value)
        if constant.by_yaw_inertia and "flatness" not in fit.free:
            low, high = (
                low * min(FLATNESS[0] / model.values["flatness"], 1.0),
                high * max(FLATNESS[1] / model.values["flatness"], 1.0),
            )
        if UNKNOWNS[constant.unknowns[0]].low == 0.0 or name == "drag.angular.z":
            low = max(low, 0.0)
        status = (
            "assumed" if assumed or (value and not found) else "found" if value or name == "rotors.delay" else "absent"
        )
        small = not value or constant.unknowns[0] in (*TRIMS, *PRODUCTS)
        vague = assumed or (_undecided(fit, constant, solutions[1].margin) if small else high - low > 0.5 * abs(value))
        findings.append(Finding(name, unit, value, status, float(low), float(high), constant.manoeuvre * bool(vague)))  # type: ignore[arg-type]
    return findings


def _undecided(fit: VehicleFit, constant: _Constant, margin: Callable[[np.ndarray], float]) -> bool:
    """Whether an effect of the usual size could hide in the logs."""
    unknown = constant.unknowns[0]
    return margin(fit.equations.unit(unknown)) > 0.5 * UNKNOWNS[unknown].scale
