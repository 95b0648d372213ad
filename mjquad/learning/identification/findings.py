"""Each constant in its own units, with its interval, or with the manoeuvre that would find it."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from mjquad.learning.identification.unknowns import PRODUCTS, TRIMS, UNKNOWNS, Model
from mjquad.learning.identification.vehicle_fit import FLATNESS, VehicleFit
from mjquad.model.vehicle import AIR_DENSITY, GRAVITY, Vehicle

# What no resampling shows, as a share of the value: the sampling of the log, and the sensors' own scale.
_SYSTEMATIC = 0.02
# A thrust curve may stand in for a bend between command and speed. Then the rotors' drag, which goes with speed, errs
# by this share, and the body's drag makes up for it at about this airspeed, m/s.
_DRAG_BY_CURVE, _AIRSPEED = 0.06, 3.0
_ASSUMED_UNLESS_SEEN = ("flatness", "angular_z")

Status = Literal["found", "assumed", "absent", "kept"]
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
    status: Status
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
        _Constant(
            "rotors.inertia", "kg·m²", lambda it: it.rotors.inertia, ("rotor_inertia", "rotor_momentum"), YAW, True
        ),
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


class _Intervals:
    """Each spans that of the fit, that of a fit with every effect switched on, and the values of the fit's rivals."""

    def __init__(self, fit: VehicleFit) -> None:
        names, model = fit.equations.names, fit.model
        every = [name for name in names if name in fit.free or name not in _ASSUMED_UNLESS_SEEN]
        self.fit, self.solutions = fit, (fit.equations.solve(fit.free), fit.equations.solve(every))
        self.steps = {name: 1e-4 * UNKNOWNS[name].scale for name in names}
        self.moved = [model.with_values({it: model.values[it] + step}).vehicle for it, step in self.steps.items()]
        self.centre, self.rivals = model.vehicle, [each.vehicle for each in fit.rivals]

    def of(self, constant: _Constant, value: float) -> tuple[float, float]:
        fitted, unknown = constant.of(self.centre), UNKNOWNS[constant.unknowns[0]]
        slopes = np.array([constant.of(each) - fitted for each in self.moved]) / list(self.steps.values())
        spans = [(step, it.margin(slopes)) for it in self.solutions for step in (0.0, slopes @ it.step)]
        changes = [step + sign * margin for step, margin in spans for sign in (-1.0, 1.0)]
        by_ratio = fitted > 0.0 and not unknown.least and constant.name != "rotors.delay"
        ends = [fitted * np.exp(min(it / fitted, 5.0)) if by_ratio else fitted + it for it in changes]
        ends += [value, *filter(None, map(constant.of, self.rivals))]
        allowance, doubt = _SYSTEMATIC * abs(value), _DRAG_BY_CURVE * self.centre.drag.level("rotor")
        if self.centre.rotors.curved and constant.name.startswith(("drag.rotor", "drag.area")):
            allowance += (
                doubt if "rotor" in constant.name else 2.0 * self.centre.mass * doubt / (AIR_DENSITY * _AIRSPEED)
            )
        low, high = min(ends) - allowance, max(ends) + allowance
        if constant.by_yaw_inertia and "flatness" not in self.fit.free:
            least, most = np.divide(FLATNESS, self.fit.model.values["flatness"])
            low, high = low * min(least, 1.0), high * max(most, 1.0)
        return float(max(low, 0.0) if unknown.low == 0.0 or "drag" in constant.name else low), float(high)

    def could_hide(self, unknown: str) -> bool:
        """Whether an effect of the usual size might go unseen."""
        return self.solutions[1].margin(self.fit.equations.unit(unknown)) > 0.5 * UNKNOWNS[unknown].scale


def _status(fit: VehicleFit, constant: _Constant, value: float) -> Status:
    if constant.name == "rotors.delay":  # which may be held at a round value
        return "found" if "lag" in fit.free else "kept"
    if any(each in fit.free for each in constant.unknowns):
        return "found" if value else "absent"
    is_flat = constant.name == "inertia.zz" and {"roll_inertia", "pitch_inertia"} <= set(fit.free)
    if is_flat or constant.name == "thrust_exponent":
        return "assumed"
    return "absent" if not value and constant.unknowns[0] in fit.equations.names else "kept"


def findings_of(fit: VehicleFit, written: Model) -> list[Finding]:
    """`written` is the fit's model as it goes into the file."""
    vehicle, intervals, findings = written.vehicle, _Intervals(fit), []
    for constant in _constants(vehicle.rotors.count):
        value, unknown = float(constant.of(vehicle)), constant.unknowns[0]
        finding = Finding(
            constant.name, constant.unit, value, _status(fit, constant, value), manoeuvre=constant.manoeuvre
        )
        if finding.status != "kept":
            low, high = intervals.of(constant, value)
            if not value or unknown in (*TRIMS, *PRODUCTS):
                vague = unknown not in fit.equations.names or intervals.could_hide(unknown)
            else:
                vague = high - low > 0.5 * abs(value)
            finding = finding._replace(low=low, high=high, manoeuvre=constant.manoeuvre if vague else "")
        findings.append(finding)
    return findings
