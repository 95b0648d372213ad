"""Fits a vehicle's constants to stretches of flight."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mjquad.learning.identification.adequacy import lacks_physics
from mjquad.learning.identification.battery_fit import BatteryFit, first_battery, fit_battery
from mjquad.learning.identification.command_map import hovering, read_commands
from mjquad.learning.identification.least_squares import NormalEquations, fit
from mjquad.learning.identification.motor_order import Survey, reordered
from mjquad.learning.identification.prediction import Wiring
from mjquad.learning.identification.residuals import Point, evaluate
from mjquad.learning.identification.rough_vehicle import FLAT, Rough
from mjquad.learning.identification.selection import WIDEST, select
from mjquad.learning.identification.stretches import Flights, Stretch
from mjquad.learning.identification.unknowns import PRODUCTS, UNKNOWNS, Model, Values, values_of
from mjquad.model.vehicle import INERTIA_SLACK, Vehicle

# Left out until the commands are understood.
_FINE_POINTS = ("linear", "constant", "rotor_y", "rotor_z", "area_y", "area_z", "angular_z", *PRODUCTS)
FLATNESS = (0.55, 1.0)  # the range of Izz / (Ixx + Iyy) that a multirotor is taken to lie in


class VehicleFit(NamedTuple):
    model: Model
    free: list[str]  # the unknowns that were fitted
    equations: NormalEquations  # about `model`, for every unknown that the logs bear on
    rivals: list[Model]  # other fits, which the logs do not rule out
    battery: BatteryFit | None
    whitened: Point  # the fit that feedback does not bias: that of `model`, unless it is fitted to the band


def _observable(stretches: Sequence[Stretch], excited: dict[str, bool]) -> list[str]:
    """The unknowns that these logs can bear on."""
    turns = any(np.isfinite(each.motion[3, 0]) for each in stretches)
    moves = any(np.isfinite(each.motion[0, 0]) for each in stretches)
    needs = {
        "thrust linear constant": True,
        "lag delay": any(excited.values()),
        "accelerometer_delay": excited["thrust"] and sum(excited.values()) > 1,
        "roll_inertia": excited["roll"],
        "pitch_inertia": excited["pitch"],
        "torque_ratio rotor_inertia angular_z": excited["yaw"],
        "flatness angular product_xy product_xz product_yz": excited["roll"] and excited["pitch"],
        "rotor_momentum": excited["yaw"] and (excited["roll"] or excited["pitch"]),
        "trim_roll trim_pitch trim_yaw": turns,
        "inflow rotor_z": any(each.velocity is not None for each in stretches),
        "rotor rotor_y area area_y area_z": moves,
    }
    return [name for names, possible in needs.items() if possible for name in names.split()]


def _banded(equations: NormalEquations, stretches: Sequence[Stretch], given: Values) -> tuple[Point, Model]:
    """Fits the band alone, but for the delay, which only higher frequencies tell from the lag.

    The whitened fit stays as a rival, in those of its values that it determined.
    """
    point, free, whitened = equations.point, equations.names, equations.point.model
    solution = equations.solve(free)
    vague = [name for name in free if solution.margin(equations.unit(name)) > WIDEST.get(name, np.inf)]
    model = dataclasses.replace(whitened, banded=True).with_values({name: given[name] for name in vague})
    point = fit(evaluate(model, stretches, point.winds), stretches, [name for name in free if name != "delay"])
    return point, whitened.with_values({name: point.model.values[name] for name in vague})


def _restated(given: Values, frame: Vehicle, model: Model) -> Values:
    """The given values, with those that are relative to the inertia restated for the model's."""
    roll, pitch, yaw = model.vehicle.moments
    tilt, spin = (frame.moments.x + frame.moments.y) / (roll + pitch), frame.moments.z / yaw
    factors = {"angular": tilt, "angular_z": tilt, "rotor_inertia": spin, "rotor_momentum": spin}
    return (
        given | {it: given[it] * factors[it] for it in factors} | {"torque_ratio": given["torque_ratio"] + np.log(spin)}
    )


def fit_vehicle(rough: Rough, flights: Flights, found: Survey) -> VehicleFit:
    """The rotors are in the logs' order. The delay counts from the row before a command's own."""
    stretches, frame = flights.stretches, reordered(rough.vehicle, found.order, found.spins)
    row = max(log.period for log in flights.logs)
    given, names = values_of(frame), _observable(stretches, found.excited)
    if not FLATNESS[0] <= given["flatness"] <= FLATNESS[1] + INERTIA_SLACK:
        given["flatness"] = FLAT
    start = given | {name: 0.0 for name in names if UNKNOWNS[name].least and name != "rotor"}
    start |= {"lag": np.log(found.lag), "delay": found.delay + stretches[0].period} if "lag" in names else {}
    fields = {"rotors.idle_speed": 0.0, "battery": first_battery(flights)}
    coarse = [name for name in names if name not in _FINE_POINTS]
    model, rivals = read_commands(Model(frame.with_values(fields), Wiring(), start), stretches, coarse, given)
    coarse += ["linear"] * (model.commands.linear_in == "speed")
    battery = whitened = None
    for _ in range(3 * bool(model.frame.battery)):  # the load depends on the battery, wherever that limits the rotors
        battery = fit_battery(model, flights, frame.battery)
        model, *rivals = (hovering(it.with_frame({"battery": battery.battery}), stretches) for it in (model, *rivals))
    point = fit(evaluate(model, stretches), stretches, coarse)
    if lacks_physics(point, stretches) and lacks_physics(fit(point, stretches, names, 4), stretches):
        whitened = point
        point, rival = _banded(NormalEquations(point, stretches, coarse), stretches, given)
        rivals.append(rival)

    free, values = select(NormalEquations(point, stretches, names), _restated(given, frame, point.model), row)
    point = fit(evaluate(point.model.with_values(values), stretches, point.winds), stretches, free)

    model = point.model
    flatness = frame.moments.z / (model.vehicle.moments.x + model.vehicle.moments.y)
    unseen = not found.excited["yaw"] and "flatness" not in free and "inertia" not in rough.guessed
    if unseen and FLATNESS[0] <= flatness <= FLATNESS[1]:
        model = model.with_values({"flatness": flatness})
    kept = _restated(given, frame, model)
    relative = [name for name in ("torque_ratio", "rotor_inertia", "rotor_momentum") if model.values[name]]
    model = model.with_values({name: kept[name] for name in relative if name not in free})
    point = fit(evaluate(model, stretches, point.winds), stretches, free, 1)
    equations, shared = NormalEquations(point, stretches, names), {*free} & {*coarse} | {"linear", "constant"}
    rivals = [
        it.with_values({key: value for key, value in point.model.values.items() if key not in shared}) for it in rivals
    ]
    return VehicleFit(point.model, free, equations, rivals, battery, whitened or point)
