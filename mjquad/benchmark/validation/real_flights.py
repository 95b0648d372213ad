"""Flies a log's setpoints in the simulator, and compares the two flights.

Of a log it takes the setpoints, the state in which it starts, its battery's voltage at that moment, and its hover trim:
four numbers, from the means of its commands and accelerations. Nothing else that it measured steers the simulation.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, signal

from mjquad.baselines.crazyflie_motors import needs_crazyflie
from mjquad.compiled.records import Floats
from mjquad.compiled.rotations import to_euler
from mjquad.compiled.vectors import Quat
from mjquad.control.controller import Controller, load_controller
from mjquad.control.gains import GainsLike
from mjquad.errors import InputError
from mjquad.learning.identification.motor_order import reordered
from mjquad.learning.identification.prediction import Predictor, rotor_speeds
from mjquad.learning.identification.scoring import Score
from mjquad.learning.identification.stretches import Flights
from mjquad.logs.flight_logs import Log
from mjquad.model.vehicle import GRAVITY, Vehicle, load_vehicle
from mjquad.sim.flight import run
from mjquad.tasks.catalogue import Overrides, load_task

_HIGH = 1000.0  # m by which a flight that starts in the air is raised, as its log does not say where the ground is
_AT_REST = 0.1  # m/s
SIMULATED, LAG, _PUBLISHED = "simulated", "lag", "crazyflie_published"  # the models
_FIRMWARE = {"control_rate": 500, "estimator": "crazyflie"}


class Pilot(NamedTuple):
    """What flew the logs, with the task fields that it needs, such as its `control_rate`."""

    controller: Controller
    overrides: Overrides


def pilot_of(controller: str, gains: GainsLike, vehicle: Vehicle, overrides: Overrides) -> Pilot:
    """The Crazyflie's stock controllers run at the firmware's rate and on its filter, unless `overrides` differ.

    The gains are chosen once, for `vehicle` as it is given. A flight's own trim must not choose another preset.
    """
    usual = _FIRMWARE if controller.lower().startswith("crazyflie_") else {"control_rate": 100, "estimator": "none"}
    fields = usual | dict(overrides)
    return Pilot(load_controller(controller, load_task("hover", {"vehicle": vehicle, **fields}), gains), fields)


@dataclasses.dataclass(frozen=True)
class Reflight:
    """One log while its motors run. Each path is (n, 3), in the log's frame and on its clock.

    Attributes:
        paths: what each model predicts, by name. From a crash on it is NaN.
    """

    log: Path
    time: Floats
    setpoint: Floats
    measured: Floats
    paths: dict[str, Floats]

    @property
    def measured_rmse(self) -> float:
        return _rms(self.measured - self.setpoint)

    def errors(self, model: str) -> dict[str, float]:
        """Its tracking error, by what fraction that is off, and its distance from the real path. NaN if it crashed."""
        tracking, apart = (_rms(self.paths[model] - other) for other in (self.setpoint, self.measured))
        return {"simulated_rmse": tracking, "rmse_error": tracking / self.measured_rmse - 1.0, "path_rmse": apart}


def _rms(errors: Floats) -> float:
    return float(np.sqrt((errors**2).sum(axis=1).mean()))


def refly(usable: Flights, vehicle: Vehicle, score: Score, pilot: Pilot) -> tuple[list[Reflight], dict[Path, str]]:
    """The logs that can be flown, and the others with their cause.

    Each is predicted on `vehicle` and by a plain lag. A Crazyflie's is also flown on the constants that other
    simulators publish, trimmed to hover on the same commands.
    """
    flights, set_aside, own = [], {}, reordered(vehicle, score.order)
    rivals = [] if needs_crazyflie(load_task("hover", {"vehicle": vehicle})) else [load_vehicle(_PUBLISHED)]
    offset = float(np.median(list(usable.offsets.values()) or [0.0]))
    for log in usable.logs:
        lacking = [name for name in ("setpoint", "position", "orientation") if getattr(log, name) is None]
        if lacking or log.position is None or log.setpoint is None or np.isnan(log.position).any():
            set_aside[log.path] = f"it has no {(lacking or ['position'])[0]}, which flying it again needs"
            continue
        running = np.flatnonzero(log.commands.max(axis=1) > 0.0)
        rows, trimmed = slice(running[0], running[-1] + 1), _trimmed(own, log, score)
        models = {SIMULATED: trimmed} | {rival.name: _hovering_like(rival, trimmed) for rival in rivals}
        time = log.time[rows] - log.time[rows][0]
        paths = {name: _fly(log, rows, model, pilot, time - offset) for name, model in models.items()}
        flights.append(Reflight(log.path, time, log.setpoint[rows], log.position[rows], paths))
    if not flights:
        raise InputError(
            f"{(path := next(iter(set_aside)))}: {set_aside[path]}; name its columns with setpoint= and position="
        )
    lag = best_lag(flights)
    for flight in flights:
        flight.paths[LAG] = _lagged(flight, *lag)
    return flights, set_aside


def _trimmed(vehicle: Vehicle, log: Log, score: Score) -> Vehicle:
    """With the least trim at which the log's commands give its mean thrust and its mean torques."""
    plain = vehicle.with_values({"rotors.trim": None})
    predictor, thrusts, misses = Predictor(plain, score.wiring), [], []
    for stretch in (each.stretch for each in score.comparisons if each.stretch.path == log.path):
        speeds = rotor_speeds(plain, score.wiring, stretch)
        thrusts.append(plain.rotors.thrust(speeds.mean))
        misses.append(np.nan_to_num(stretch.motion - predictor.motion(stretch, speeds)))
    miss = np.hstack(misses).mean(axis=1)
    wrench = plain.mass * miss[2], *plain.inertia_matrix @ miss[3:]
    return _with_trim(plain, np.linalg.lstsq(plain.allocation * np.hstack(thrusts).mean(axis=1), wrench)[0])


def _hovering_like(vehicle: Vehicle, own: Vehicle) -> Vehicle:
    """With the trim at which it hovers when asked for the thrusts that `own` needs of the rotors in the same places."""
    needed, wanted = (np.linalg.pinv(each.allocation)[:, 0] * each.mass for each in (vehicle, own))
    asked = wanted / np.add(1.0, own.rotors.trim or 0.0)
    return _with_trim(vehicle, needed / asked[(vehicle.hubs[:, :2] @ own.hubs[:, :2].T).argmax(axis=1)] - 1.0)


def _with_trim(vehicle: Vehicle, trim: Floats) -> Vehicle:
    return vehicle.with_values({"rotors.trim": tuple(trim.clip(-0.5, 0.5).tolist())})


def _fly(log: Log, rows: slice, vehicle: Vehicle, pilot: Pilot, times: Floats) -> Floats:
    """The vehicle's position at `times` from the first row."""
    assert log.position is not None and log.setpoint is not None and log.orientation is not None
    first, before, position = rows.start, max(rows.start - 1, 0), log.position[rows.start]
    velocity = (log.position[first + 1] - position) / log.period if log.velocity is None else log.velocity[first]
    standing = bool(first and np.linalg.norm(velocity) < _AT_REST and log.accelerometer[before, 2] > 0.5 * GRAVITY)
    shift, attitude = (
        np.array([0.0, 0.0, vehicle.standing_height - position[2] if standing else _HIGH]),
        to_euler(Quat(*log.orientation[first])),
    )
    start: dict[str, Any] = {
        "position": position + shift,
        "velocity": velocity,
        "attitude": attitude,
        "standing": standing,
    }
    start["angular_velocity"] = (0.0, 0.0, 0.0) if log.gyro is None else log.gyro[first]
    yaws = np.full(len(times), attitude.z) if log.setpoint_yaw is None else np.unwrap(log.setpoint_yaw[rows])
    reference = {"kind": "tabulated", "times": times - times[0], "points": log.setpoint[rows] + shift, "yaws": yaws}
    fields = {"vehicle": vehicle, "duration": times[-1] - times[0], "randomize": False, "start": start}
    fields |= {
        "reference": reference | {"feedforward": False},
        "termination": {"ground": False, "distance": None, "tilt": 2.0},
    }
    if (battery := vehicle.battery) and log.voltage is not None and battery.full > battery.empty:
        at_rest = log.voltage[max(first - round(1.0 / log.period), 0) : first + 1].max() + battery.sag * (not standing)
        fields["vehicle.battery.charge"] = np.clip(
            (at_rest - battery.empty) / (battery.full - battery.empty), 0.05, 1.0
        )
    task = load_task("hover", fields | dict(pilot.overrides))
    flown = run(task, pilot.controller.for_task(task))
    after = None if flown.status == "ok" else np.nan
    return np.column_stack(
        [np.interp(times, flown.time, axis, right=after) for axis in (flown.signals["position"] - shift).T]
    )


def _lagged(flight: Reflight, lag: float, delay: float) -> Floats:
    """The setpoint through a delay and a first-order lag, from where the flight starts."""
    start, kept = flight.measured[0], np.exp(-flight.time[1] / lag)
    late = [np.interp(flight.time - delay, flight.time, axis, left=0.0) for axis in (flight.setpoint - start).T]
    return start + signal.lfilter([1.0 - kept], [1.0, -kept], late).T


def best_lag(flights: Sequence[Reflight]) -> tuple[float, float]:
    """The time constant and the delay that suit these very flights best, s. So it is a generous rival."""

    def misfit(pair: Floats) -> float:
        return sum(_rms(_lagged(flight, *pair) - flight.measured) ** 2 for flight in flights)

    lag, delay = optimize.minimize(misfit, (0.2, 0.2), method="Nelder-Mead", bounds=[(1e-3, 10), (0, 10)], tol=1e-3).x
    return float(lag), float(delay)


def summarise(errors: Sequence[Mapping[str, Any]]) -> dict[str, float]:
    """Of one model's `Reflight.errors` on each flight. A crash, as NaN or None, counts as infinitely wrong."""
    both = np.array([(flight["rmse_error"], flight["path_rmse"]) for flight in errors], float)
    off, apart = np.nan_to_num(np.abs(both), nan=1e300).T
    found = {
        "rmse_error_median": np.median(off),
        "rmse_error_ninth_decile": np.quantile(off, 0.9),
        "path_rmse_median": np.median(apart),
    }
    return {name: float(value) if value < 1e200 else np.inf for name, value in found.items()}
