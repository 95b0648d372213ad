"""Finds what a log's commands are linear in: thrust, or speed, and whether speed also goes with the voltage.

Hover fixes the thrust at one command, so the accelerometer's answer to a change of command gives the exponent. With
commands that are linear in speed, a thrust curve takes up any exponent from 1 to over 2.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from mjquad.learning.identification.least_squares import NormalEquations, fit
from mjquad.learning.identification.noise_model import band_passed
from mjquad.learning.identification.prediction import Predictor, rotor_speeds
from mjquad.learning.identification.residuals import Point, evaluate
from mjquad.learning.identification.stretches import Stretch
from mjquad.learning.identification.unknowns import Model, Values

_CLEARLY_BETTER = 25.0  # in −2 log likelihood
_ENOUGH = 180.0  # s of flight


def hovering(model: Model, stretches: Sequence[Stretch]) -> Model:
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
    if "delay" not in free:
        return point
    values, period = point.model.values, stretches[0].period
    total = np.exp(values["lag"]) + values["delay"]
    delays = [
        it for it in period * np.array([0, 1, 2, 3, 5]) if it < 0.9 * total and abs(it - values["delay"]) > 0.3 * period
    ]
    splits = [
        point.model.with_values({"delay": it, "lag": np.log(total - it), "accelerometer_delay": 0.0}) for it in delays
    ]
    best = min((evaluate(it, stretches, point.winds) for it in splits), key=lambda it: it.cost, default=point)
    return (
        min(point, fit(best, stretches, free), key=lambda it: it.cost)
        if best.cost < point.cost + _CLEARLY_BETTER
        else point
    )


def _liveliest(stretches: Sequence[Stretch]) -> list[Stretch]:
    """For each axis in turn, the stretch that moves it most, until there is enough."""
    energy = np.array([np.nan_to_num(band_passed(each.motion[2:], each.period)).var(axis=1) for each in stretches])
    chosen = [stretches[index] for index in dict.fromkeys(np.argsort(-energy, axis=0).ravel().tolist())]
    seconds = np.cumsum([each.period * len(each.trusted) for each in chosen])
    return chosen[: np.searchsorted(seconds, _ENOUGH) + 1]


def read_commands(
    start: Model, stretches: Sequence[Stretch], free: list[str], given: Values
) -> tuple[Model, list[Model]]:
    """Fits each meaning that the commands may have. Returns the best, and any that cannot be told from it."""
    stretches = _liveliest(stretches)

    def fitted(near: Point, curved: bool, **meaning: Any) -> Point:
        model = dataclasses.replace(near.model, commands=dataclasses.replace(near.model.commands, **meaning))
        model = hovering(model if curved else model.with_values({"linear": 0.0}), stretches)
        return _settled(evaluate(model, stretches, near.winds), stretches, free + ["linear"] * curved)

    def either_voltage(point: Point, curved: bool) -> Point:
        if not point.model.frame.battery:
            return point
        return min(point, fitted(point, curved, by_voltage=not point.model.commands.by_voltage), key=_drift)

    by_speed = either_voltage(fitted(evaluate(start, stretches), True, linear_in="speed"), True)
    equations = NormalEquations(by_speed, stretches, [*free, "linear"])
    if by_speed.model.values["linear"] + equations.solve(equations.names).margin(equations.unit("linear")) < 0.7:
        return by_speed.model, []
    by_thrust = either_voltage(fitted(by_speed, False, linear_in="thrust"), False)
    if by_thrust.cost > by_speed.cost + _CLEARLY_BETTER and by_speed.model.values["linear"] < 0.98:
        return by_speed.model, []
    if by_thrust.cost < by_speed.cost - _CLEARLY_BETTER:
        return by_thrust.model, []
    plain = fitted(by_speed, False)
    if plain.cost > by_thrust.cost + _CLEARLY_BETTER:
        return by_thrust.model, [by_speed.model]
    best, rival = sorted((by_thrust, plain), key=lambda point: abs(point.model.values["thrust"] - given["thrust"]))
    return best.model, [rival.model]
