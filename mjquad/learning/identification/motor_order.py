"""Which hub each column of commands drives, which way it spins, and which axes the flights excite.

Each axis is regressed on every motor's lagged command. A motor's roll and pitch coefficients point at its hub, and
the sign of its yaw coefficient gives its spin. This uses the vehicle's geometry and none of its other constants.
"""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize

from mjquad.compiled.records import Floats
from mjquad.errors import InputError
from mjquad.learning.identification.noise_model import NoiseModel, band_passed
from mjquad.learning.identification.prediction import Wiring, rotor_speeds
from mjquad.learning.identification.residuals import Weight, noise_models
from mjquad.learning.identification.stretches import AXES, Stretch
from mjquad.model.vehicle import Vehicle

_LAGS, _DELAYS = (0.02, 0.06, 0.15), (0.0, 0.015, 0.04, 0.08, 0.13)
_CLEAR, _LIKELY = 8.0, 4.0  # standard errors at which a response counts as seen, and at which it places the motors
_ALIGNED = 0.88  # a cosine
# The noise is first taken to be a sensor's, which is fast, and then the air's, which is slow.
_FIRST_GUESSES = NoiseModel(np.array([1.0]), 0.9, 1.0), NoiseModel(np.array([1.0, -1.0]), 0.9, 1.0)


class Survey(NamedTuple):
    order: list[int]  # the vehicle's rotor that each column drives
    spins: list[int]  # of each column
    excited: dict[str, bool]  # for each of AXES
    lag: float  # s; this and the delay are coarse
    delay: float


class _Regression:
    """Of one axis on features (count, n) of each stretch, by generalised least squares."""

    def __init__(
        self, stretches: Sequence[Stretch], features: Sequence[Floats], axis: int, guess: NoiseModel, passes: int
    ) -> None:
        tables = [np.vstack([own, each.motion[axis]]) for own, each in zip(features, stretches, strict=True)]
        tables = [table - table.mean(axis=1, keepdims=True) for table in tables]
        models: list[Weight | None] = [guess if np.isfinite(table[-1, 0]) else None for table in tables]
        for remaining in reversed(range(passes)):
            self.gram = np.zeros((len(tables[0]),) * 2)
            for table, model, stretch in zip(tables, models, stretches, strict=True):
                if model and stretch.fitted.any():
                    # A stretch's offset and its first row's noise leave a level and a slope.
                    white, trend = model.whiten(table)[:, stretch.fitted], np.vander(np.flatnonzero(stretch.fitted), 2)
                    white -= white @ np.linalg.pinv(trend.T) @ trend.T
                    self.gram += white @ white.T
            inputs = self.gram[:-1, :-1]
            # A mixer moves the motors in four ways only. The ridge gives the rest, and any that is idle, no weight.
            ridge = np.diag(2e-3 * inputs.diagonal() + 1e-12)
            self.coefficients = np.linalg.solve(inputs + ridge, self.gram[:-1, -1])
            if remaining:
                models = noise_models(stretches, [it[-1] - self.coefficients @ it[:-1] for it in tables], axis)
        self.cost = sum(
            it.fitted.sum() * np.log(model.deviation) for it, model in zip(stretches, models, strict=True) if model
        )

    @property
    def explained(self) -> float:
        """The share of the variance."""
        return float(self.coefficients @ self.gram[:-1, -1] / (self.gram[-1, -1] + 1e-12))

    def response(self, pattern: np.ndarray) -> float:
        """Along one mix of the features, in standard errors."""
        inputs = self.gram[:-1, :-1]
        rounding = 1e-9 * pattern**2 @ inputs.diagonal() + 1e-300
        return float(pattern @ self.gram[:-1, -1] / np.sqrt(pattern @ inputs @ pattern + rounding))


def _lagged(vehicle: Vehicle, stretches: Sequence[Stretch], lag: float, delay: float) -> list[Floats]:
    """The lagged commands over their rates of change, (2 rotors, n). None is taken to act before its row."""
    fields = {"rotors.time_constant": lag, "rotors.delay": delay, "rotors.idle_speed": 0.0, "battery": None}
    probe = vehicle.with_values(fields | {"rotors.max_speed": 1.0})
    return [np.vstack(rotor_speeds(probe, Wiring("speed", command_rows=1.0), each)[1:3]) for each in stretches]


def _regressions(vehicle: Vehicle, stretches: Sequence[Stretch]) -> tuple[dict[str, _Regression], float, float]:
    """Of each axis, with the lag and the delay that suit them best."""
    count, explained, candidates = vehicle.rotors.count, {}, []
    for timing in itertools.product(_LAGS, _DELAYS):
        features = [each[:count] for each in _lagged(vehicle, stretches, *timing)]
        explained[timing] = [
            sum(_Regression(stretches, features, AXES[it], guess, 1).explained for it in ("thrust", "roll", "pitch"))
            for guess in _FIRST_GUESSES
        ]
    for guess, best in zip(_FIRST_GUESSES, np.argmax(list(explained.values()), axis=0), strict=True):
        lag, delay = list(explained)[best]
        features = _lagged(vehicle, stretches, lag, delay)
        inputs = {name: features if name == "yaw" else [each[:count] for each in features] for name in AXES}
        candidates.append(({it: _Regression(stretches, inputs[it], AXES[it], guess, 4) for it in AXES}, lag, delay))
    return min(candidates, key=lambda candidate: sum(each.cost for each in candidate[0].values()))


def survey(vehicle: Vehicle, stretches: Sequence[Stretch]) -> Survey:
    """Where the flights cannot tell, columns keep the vehicle's own order, and hubs their spins."""
    fits, lag, delay = _regressions(vehicle, stretches)
    levers = dict(zip(AXES, vehicle.allocation, strict=True))
    order = _order(fits, levers, ["roll", "pitch"])
    tilting = [name for name in ("roll", "pitch") if fits[name].response(levers[name][order]) > _LIKELY]
    order = _order(fits, levers, tilting)
    _check_geometry(vehicle, fits, {name: levers[name][order] for name in ("roll", "pitch")})
    excited = {name: fits[name].response(levers[name][order]) > _CLEAR for name in ("thrust", "roll", "pitch")}
    spins, turns = _spins(vehicle, order, fits["yaw"], len(tilting) == 2)
    moves = max(band_passed(each.commands, each.period / each.stride).std() for each in stretches) > 0.02
    if moves and not (turns or any(excited.values())):
        raise InputError(
            "the commands move, but neither the accelerometer nor the gyroscope follows them; check motors= and the"
            f" columns of the IMU, and that their clocks are within {_DELAYS[-1]:g} s of each other"
        )
    return Survey(order.tolist(), spins, excited | {"yaw": turns}, lag, delay)


def _check_geometry(vehicle: Vehicle, fits: dict[str, _Regression], levers: dict[str, Floats]) -> None:
    """Refuses hubs that are clearly not where the motors act, as when an x is given for a +."""

    def is_askew(fit: _Regression, lever: Floats) -> bool:
        found = fit.coefficients - fit.coefficients.mean()
        whole = fit.response(fit.coefficients)
        askew = found @ lever < _ALIGNED * np.linalg.norm(found) * np.linalg.norm(lever)
        return bool(askew and whole > 3.0 * _CLEAR and fit.response(lever) < 0.95 * whole)

    if all(is_askew(fits[name], lever) for name, lever in levers.items()):
        raise InputError(
            f"in no order do the logs' motors roll and pitch the body as the rotors of {vehicle.name} would; check"
            " rotors.layout (x or +) or rotors.positions, and that the gyroscope's axes are the body's"
        )


def _order(fits: dict[str, _Regression], levers: dict[str, Floats], axes: Sequence[str]) -> np.ndarray:
    match = 1e-3 * np.eye(len(levers["roll"]))
    for name in axes:
        found, lever = fits[name].coefficients, levers[name]
        match += np.outer(found / (np.linalg.norm(found) + 1e-300), lever / np.linalg.norm(lever))
    return optimize.linear_sum_assignment(match, maximize=True)[1]


def _spins(vehicle: Vehicle, order: np.ndarray, yaw: _Regression, placed: bool) -> tuple[list[int], bool]:
    """The spins that explain yaw best, and whether they explain it clearly."""
    count, given = len(order), np.array(vehicle.rotors.spins)[order]

    def response(spins: np.ndarray) -> float:
        """By the rotors' drag, or by their acceleration, whichever is clearer."""
        lever = vehicle.with_values({"rotors.spins": tuple(spins[np.argsort(order)])}).allocation[3, order]
        return max(yaw.response(np.r_[lever, np.zeros(count)]), yaw.response(np.r_[np.zeros(count), -spins]), key=abs)

    best = max(given, -given, key=response)
    for coefficients in yaw.coefficients.reshape(2, count) if placed and count > 4 else ():
        own = np.where(coefficients > coefficients.mean(), -1, 1)
        steers = (
            np.linalg.matrix_rank(np.vstack([vehicle.allocation[:3, order], own * vehicle.reach]), 1e-3 * vehicle.reach)
            == 4
        )
        if steers and abs(own.sum()) <= 1 and response(own) > 1.2 * response(best):
            best = own
    return (best if response(best) > _CLEAR else given).tolist(), response(best) > _CLEAR


def reordered(vehicle: Vehicle, order: Sequence[int], spins: Sequence[int] | None = None) -> Vehicle:
    """The vehicle with its rotors in the log's order, and with other spins if they are given."""
    rotors = vehicle.rotors
    lists: dict[str, Any] = {"positions": tuple(map(tuple, rotors.hubs.tolist()))}
    lists |= {"axes": rotors.axes, "spins": rotors.spins, "trim": rotors.trim}
    lists = {name: each and tuple(each[index] for index in order) for name, each in lists.items()}
    changes = lists | {"arm": None, "layout": "x"} | ({"spins": tuple(spins)} if spins else {})
    return vehicle.with_values({f"rotors.{name}": value for name, value in changes.items()})
