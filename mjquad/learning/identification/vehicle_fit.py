"""Fits a vehicle's constants to stretches of flight."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mjquad.learning.identification.battery_fit import BatteryFit, first_battery, fit_battery
from mjquad.learning.identification.least_squares import NormalEquations, Point, evaluate, fit
from mjquad.learning.identification.motor_order import Survey, reordered
from mjquad.learning.identification.prediction import Predictor, Wiring, rotor_speeds
from mjquad.learning.identification.rough_vehicle import FLAT, Rough
from mjquad.learning.identification.selection import WIDEST, lacks_physics, select
from mjquad.learning.identification.stretches import Flights, Stretch
from mjquad.learning.identification.unknowns import PRODUCTS, UNKNOWNS, Model, Values, values_of
from mjquad.model.vehicle import INERTIA_SLACK, Vehicle

_CLEARLY_BETTER = 25.0  # in −2 log likelihood
# Left out until the commands are understood.
_FINE_POINTS = ("linear", "constant", "rotor_y", "rotor_z", "area_y", "area_z", "angular_z", *PRODUCTS)
FLATNESS = (0.55, 1.0)  # the range of Izz / (Ixx + Iyy) that a multirotor is taken to lie in


class VehicleFit(NamedTuple):
    model: Model
    free: list[str]  # the unknowns that were fitted
    equations: NormalEquations  # about `model`, for every unknown that the logs bear on
    rivals: list[Model]  # other fits, which the logs do not rule out
    battery: BatteryFit | None
    whitened: NormalEquations  # the same as `equations`, unless the model is fitted to the band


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


def _hovering(model: Model, stretches: Sequence[Stretch]) -> Model:
    """With its thrust scaled to the measured mean."""
    predictor = Predictor(model.vehicle, model.wiring)
    predicted = sum(
        predictor.motion(it, rotor_speeds(predictor.vehicle, model.wiring, it))[2].sum() for it in stretches
    )
    ratio = sum(each.motion[2].sum() for each in stretches) / predicted
    return model.with_values({"thrust": model.values["thrust"] + float(np.log(np.clip(ratio, 0.02, 50.0)))})


def _drift(point: Point) -> float:
    """The mean square of the thrust's error over whole seconds or so."""
    errors = np.concatenate([residual[2] for residual in point.residuals])
    return float((errors[: len(errors) // 100 * 100].reshape(-1, 100).mean(axis=1) ** 2).mean())


def _settled(point: Point, stretches: Sequence[Stretch], free: list[str]) -> Point:
    """Fits, and then again from any better split between lag and delay: noise in the commands makes local minima."""
    point = fit(point, stretches, free)
    if "delay" not in free or point.model.banded:
        return point
    values, period = point.model.values, stretches[0].period
    total = np.exp(values["lag"]) + values["delay"]
    delays = [it for it in period * np.array([0, 1, 2, 3, 5]) if it < 0.9 * total and abs(it - values["delay"]) > 0.3 * period]
    splits = [point.model.with_values({"delay": it, "lag": np.log(total - it), "accelerometer_delay": 0.0}) for it in delays]
    best = min((evaluate(it, stretches, point.winds) for it in splits), key=lambda it: it.cost, default=point)
    return min(point, fit(best, stretches, free), key=lambda it: it.cost) if best.cost < point.cost + _CLEARLY_BETTER else point


def _read_commands(
    start: Point, stretches: Sequence[Stretch], free: list[str], given: Values
) -> tuple[Point, list[Model]]:
    """Fits each meaning that the commands may have. Returns the best, and any that cannot be told from it."""

    def fitted(near: Point, curved: bool, **meaning: Any) -> Point:
        model = dataclasses.replace(near.model, commands=dataclasses.replace(near.model.commands, **meaning))
        model = _hovering(model if curved else model.with_values({"linear": 0.0}), stretches)
        return _settled(evaluate(model, stretches, near.winds), stretches, free + ["linear"] * curved)

    by_speed = fitted(start, True, linear_in="speed")
    if start.model.frame.battery:
        by_speed = min(by_speed, fitted(by_speed, True, by_voltage=not start.model.commands.by_voltage), key=_drift)
    by_thrust = fitted(by_speed, False, linear_in="thrust")
    if by_thrust.cost > by_speed.cost + _CLEARLY_BETTER and by_speed.model.values["linear"] < 0.98:
        return by_speed, []
    if by_thrust.cost < by_speed.cost - _CLEARLY_BETTER:
        return by_thrust, []
    plain = fitted(by_speed, False)
    if plain.cost > by_thrust.cost + _CLEARLY_BETTER:
        return by_thrust, [by_speed.model]
    best, rival = sorted((by_thrust, plain), key=lambda point: abs(point.model.values["thrust"] - given["thrust"]))
    return best, [rival.model]


def _banded(equations: NormalEquations, stretches: Sequence[Stretch], given: Values) -> tuple[Point, list[Model]]:
    """Fits the band alone. The whitened fit stays as a rival, in those of its values that it determined."""
    point, free, whitened = equations.point, equations.names, equations.point.model
    solution = equations.solve(free)
    vague = [
        it for it, unit in zip(free, np.eye(len(free)), strict=True) if solution.margin(unit) > WIDEST.get(it, np.inf)
    ]
    model = dataclasses.replace(whitened, banded=True).with_values({name: given[name] for name in vague})
    point, rivals = _read_commands(evaluate(model, stretches, point.winds), stretches, free, given)
    return point, [*rivals, whitened.with_values({name: point.model.values[name] for name in vague})]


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
    model = Model(frame.with_values(fields), Wiring(), start)
    coarse = [name for name in names if name not in _FINE_POINTS]
    point, rivals = _read_commands(evaluate(model, stretches), stretches, coarse, given)
    whitened = None
    if lacks_physics(point, stretches) and lacks_physics(fit(point, stretches, names, 2), stretches):
        whitened = NormalEquations(point, stretches, coarse)
        point, rivals = _banded(whitened, stretches, given)

    battery = fit_battery(point.model, flights, frame.battery) if model.frame.battery else None
    if battery:  # which moves the voltage at which the thrust is rated
        model, *rivals = (
            _hovering(it.with_frame({"battery": battery.battery}), stretches) for it in (point.model, *rivals)
        )
        point = fit(
            evaluate(model, stretches, point.winds), stretches, coarse + ["linear"] * bool(model.values["linear"])
        )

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
    point = fit(evaluate(model, stretches, point.winds), stretches, free, 3)
    equations = NormalEquations(point, stretches, names)
    return VehicleFit(point.model, free, equations, rivals, battery, whitened or equations)
